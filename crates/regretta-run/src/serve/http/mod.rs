//! `serve --listen`: the same requests over HTTP. One thread has the network, and the caller's has the session.

mod access;
mod connections;
mod queue;
mod routes;

use std::io::{self, Write};
use std::net::TcpListener;
use std::path::Path;

use super::server::Server;
use crate::{Error, Monitor};

/// A port that is open, though nothing answers yet.
pub(super) struct Port(TcpListener, access::Access);

impl Port {
    pub(super) fn open(listen: &str) -> Result<Self, Error> {
        access::Access::bind(listen).map(|(listener, access)| Self(listener, access))
    }

    /// Answers requests until a signal comes.
    pub(super) fn answer_all(self, server: &mut Server<'_>, monitor: &dyn Monitor) -> Result<(), Error> {
        let (Self(listener, access), failed) = (self, Error::io::<io::Error>(Path::new("the port")));
        // Now, so that no request waits for the first checkpoint of a large state.
        server.save(true)?;
        let (address, (jobs, arrivals)) =
            (listener.local_addr().map_err(&failed)?, std::sync::mpsc::channel());
        let (running, network) =
            connections::start(listener, routes::Routes::new(access, jobs)).map_err(&failed)?;
        // A service needs no standard output.
        let _ = writeln!(io::stdout(), "listening on http://{address}").and_then(|()| io::stdout().flush());
        let ending = queue::Queue::new(server, monitor).run(arrivals);
        drop(running);
        let _ = network.join();
        ending
    }
}
