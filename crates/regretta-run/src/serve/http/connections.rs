//! The network's thread. No client can hold more than its connection, or hold that for long.

use std::cell::Cell;
use std::convert::Infallible;
use std::io;
use std::rc::Rc;
use std::time::{Duration, Instant};

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::routes::Routes;

/// With the service's own files, this stays under the usual limit of 1,024 open ones.
const MAX_CONNECTIONS: usize = 512;
const MAX_HEAD_BYTES: usize = 64 << 10;
/// The time for a new connection's first headers, and for any request's body.
const PATIENCE: Duration = Duration::from_secs(10);
/// The time to read an answer and to send the next headers.
const IDLE: Duration = Duration::from_secs(60);
const TICK: Duration = Duration::from_millis(100);

/// When a connection is closed, unless it is the service's turn.
#[derive(Clone, Default)]
pub(super) struct Deadline(Rc<Cell<Option<Instant>>>);

impl Deadline {
    fn allow(&self, time: Duration) {
        self.0.set(Some(Instant::now() + time));
    }

    pub(super) fn lift(&self) {
        self.0.set(None);
    }
}

async fn converse(mut stream: TcpStream, deadline: Deadline, routes: Rc<Routes>) {
    let _ = stream.set_nodelay(true);
    let answer = service_fn(|request| async {
        deadline.allow(PATIENCE);
        let response = routes.respond(request, &deadline).await;
        deadline.allow(IDLE);
        Ok::<_, Infallible>(response)
    });
    // A client that leaves keeps its place until it is answered, so no more requests wait than there are places.
    let mut http = http1::Builder::new();
    http.half_close(true).max_buf_size(MAX_HEAD_BYTES);
    let _ = http.serve_connection(TokioIo::new(&mut stream), answer).await;
    // To close while a refused client still sends would reset the connection, and it would never read why.
    deadline.allow(PATIENCE / 2);
    while stream.readable().await.is_ok() {
        match stream.try_read(&mut [0; 1 << 14]) {
            Ok(1..) => tokio::task::yield_now().await,
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            _ => break,
        }
    }
}

/// Accepts connections until `stop` is closed.
async fn accept(listener: TcpListener, routes: Routes, stop: oneshot::Sender<()>) {
    let (routes, mut open) = (Rc::new(routes), Vec::<(Deadline, JoinHandle<()>)>::new());
    let mut most = MAX_CONNECTIONS;
    while !stop.is_closed() {
        let now = Instant::now();
        open.retain(|(deadline, task)| {
            let is_late = deadline.0.get().is_some_and(|deadline| deadline < now);
            is_late.then(|| task.abort()).is_none() && !task.is_finished()
        });
        if open.len() > most {
            // The one that is nearest to its deadline makes room, or silent clients could lock the others out.
            let waiting = open.iter().enumerate().take(open.len() - 1);
            match waiting.filter_map(|(at, (deadline, _))| Some((deadline.0.get()?, at))).min() {
                Some((_, at)) => open.remove(at).1.abort(),
                None => tokio::time::sleep(TICK / 100).await,
            }
            tokio::task::yield_now().await;
            continue;
        }
        match tokio::time::timeout(TICK, listener.accept()).await {
            Ok(Ok((stream, _))) => {
                let deadline = Deadline::default();
                deadline.allow(PATIENCE);
                let task = tokio::task::spawn_local(converse(stream, deadline.clone(), Rc::clone(&routes)));
                open.push((deadline, task));
            }
            // EMFILE: the process may open fewer files than usual, and a checkpoint needs some.
            Ok(Err(error)) if error.raw_os_error() == Some(24) && open.len() > 16 => most = open.len() - 16,
            Ok(Err(_)) => tokio::time::sleep(TICK / 10).await,
            Err(_) => {}
        }
    }
}

/// Starts the thread. It ends soon after the returned receiver is dropped.
pub(super) fn start(
    listener: std::net::TcpListener,
    routes: Routes,
) -> io::Result<(oneshot::Receiver<()>, std::thread::JoinHandle<()>)> {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(1).build()?;
    listener.set_nonblocking(true)?;
    let listener = runtime.block_on(async { TcpListener::from_std(listener) })?;
    let (stop, stopper) = oneshot::channel();
    let run = move || tokio::task::LocalSet::new().block_on(&runtime, accept(listener, routes, stop));
    Ok((stopper, std::thread::Builder::new().spawn(run)?))
}
