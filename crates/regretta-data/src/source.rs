//! Bytes from a file or a pipe: hashed as they come, then decompressed.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use send_wrapper::SendWrapper;
use sha2::{Digest, Sha256};

use crate::{Error, Format};

/// The kind of the error with which a read ends when the caller stops waiting.
pub const STOPPED: io::ErrorKind = io::ErrorKind::ConnectionAborted;
/// How often the caller is asked whether to wait for a silent pipe: too short a delay for Ctrl-C to seem slow.
const POLL: Duration = Duration::from_millis(100);

/// While it is set and has passed, a pipe with nothing to give answers `WouldBlock`.
pub(crate) type Deadline = Arc<Mutex<Option<Instant>>>;
pub(crate) type Bytes<'a> = Box<dyn Read + Send + 'a>;

pub(crate) fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A pipe, read on a thread of its own so that a silent one cannot block Ctrl-C.
struct Pipe<'a> {
    chunks: Receiver<io::Result<Vec<u8>>>,
    current: Cursor<Vec<u8>>,
    /// Tables may change threads, but one that reads a pipe never does.
    keep_waiting: SendWrapper<&'a dyn Fn() -> bool>,
    deadline: Deadline,
}

impl<'a> Pipe<'a> {
    fn new(
        mut pipe: impl Read + Send + 'static,
        keep_waiting: &'a dyn Fn() -> bool,
        deadline: Deadline,
    ) -> Self {
        let (sender, chunks) = mpsc::sync_channel(4);
        std::thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            loop {
                let chunk = match pipe.read(&mut buffer) {
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                    Ok(0) => break,
                    result => result.map(|length| buffer[..length].to_vec()),
                };
                if sender.send(chunk).is_err() {
                    break;
                }
            }
        });
        Self { chunks, current: Cursor::default(), keep_waiting: SendWrapper::new(keep_waiting), deadline }
    }
}

impl Read for Pipe<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.position() == self.current.get_ref().len() as u64 {
            let left =
                locked(&self.deadline).map(|deadline| deadline.saturating_duration_since(Instant::now()));
            match self.chunks.recv_timeout(left.unwrap_or(POLL)) {
                Ok(chunk) => self.current = Cursor::new(chunk?),
                // Ctrl-C also ends the writer, whose last line may be cut short.
                Err(_) if !(self.keep_waiting)() => return Err(io::Error::new(STOPPED, "interrupted")),
                Err(RecvTimeoutError::Disconnected) => return Ok(0),
                Err(RecvTimeoutError::Timeout) if left.is_some() => {
                    return Err(io::ErrorKind::WouldBlock.into());
                }
                Err(RecvTimeoutError::Timeout) => {}
            }
        }
        self.current.read(buffer)
    }
}

/// The bytes of standard input as they arrive. Once `keep_waiting` is false, a read that would wait fails with
/// the kind [`STOPPED`].
pub fn standard_input(keep_waiting: &dyn Fn() -> bool) -> impl Read {
    Pipe::new(io::stdin(), keep_waiting, Deadline::default())
}

/// The hash of the bytes read so far, if one was asked for.
#[derive(Clone, Default)]
pub(crate) struct Fingerprint(Option<Arc<Mutex<Sha256>>>);

impl Fingerprint {
    pub(crate) fn new(is_wanted: bool) -> Self {
        Self(is_wanted.then(Arc::default))
    }

    /// Takes in a whole file.
    pub(crate) fn add_file(&self, path: &Path) -> io::Result<()> {
        match &self.0 {
            Some(hash) => io::copy(&mut File::open(path)?, &mut *locked(hash)).map(drop),
            None => Ok(()),
        }
    }

    pub(crate) fn hex(&self) -> Option<String> {
        self.0.as_ref().map(|hash| format!("{:x}", locked(hash).clone().finalize()))
    }
}

struct Hashed<'a>(Bytes<'a>, Fingerprint);

impl Read for Hashed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        if let Some(hash) = &self.1.0 {
            locked(hash).update(&buffer[..length]);
        }
        Ok(length)
    }
}

pub(crate) struct Source<'a> {
    pub(crate) name: String,
    pub(crate) bytes: Bytes<'a>,
    pub(crate) fingerprint: Fingerprint,
    /// Only a pipe has one.
    pub(crate) deadline: Option<Deadline>,
    /// The file, if it can be opened again and read as it is.
    pub(crate) plain_path: Option<PathBuf>,
    /// The first bytes.
    pub(crate) magic: Vec<u8>,
    compressed: bool,
}

/// The first four bytes, and all of them again. It stops at a line's end, after which a pipe may fall silent.
fn peek<'a>(mut bytes: Bytes<'a>) -> io::Result<(Vec<u8>, Bytes<'a>)> {
    let mut magic = Vec::new();
    while magic.len() < 4
        && magic.last() != Some(&b'\n')
        && bytes.by_ref().take(1).read_to_end(&mut magic)? > 0
    {}
    Ok((magic.clone(), Box::new(Cursor::new(magic).chain(bytes))))
}

impl<'a> Source<'a> {
    pub(crate) fn open(path: &Path, hash: bool, keep_waiting: &'a dyn Fn() -> bool) -> Result<Self, Error> {
        let deadline = Deadline::default();
        let (name, pipe) = if path == Path::new("-") {
            ("standard input".to_owned(), Pipe::new(io::stdin(), keep_waiting, deadline.clone()))
        } else {
            let name = path.display().to_string();
            let file = File::open(path).map_err(|error| Error::io(&name, &error))?;
            if path.is_file() {
                let source = Self::new(name, Box::new(file), hash)?;
                return Ok(Self { plain_path: (!source.compressed).then(|| path.to_owned()), ..source });
            }
            (name, Pipe::new(file, keep_waiting, deadline.clone()))
        };
        Ok(Self { deadline: Some(deadline), ..Self::new(name, Box::new(pipe), hash)? })
    }

    pub(crate) fn new(name: String, bytes: Bytes<'a>, hash: bool) -> Result<Self, Error> {
        let fingerprint = Fingerprint::new(hash);
        let unpack = || {
            let (magic, bytes) = peek(Box::new(Hashed(bytes, fingerprint.clone())))?;
            let (compressed, (magic, bytes)) = match magic[..] {
                [0x1f, 0x8b, ..] => (true, peek(Box::new(flate2::read::MultiGzDecoder::new(bytes)))?),
                // The second is a skippable frame, with which pzstd starts.
                [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
                    (true, peek(Box::new(zstd::Decoder::new(bytes)?))?)
                }
                _ => (false, (magic, bytes)),
            };
            Ok((compressed, magic, bytes))
        };
        let (compressed, magic, bytes) = unpack().map_err(|error| Error::io(&name, &error))?;
        Ok(Self { name, bytes, fingerprint, deadline: None, plain_path: None, magic, compressed })
    }

    /// The format, if the first bytes show that it is not text.
    pub(crate) fn binary_format(&self) -> Option<Format> {
        match &self.magic[..] {
            b"PAR1" => Some(Format::Parquet),
            b"PK\x03\x04" | b"\xd0\xcf\x11\xe0" => Some(Format::Excel),
            _ => None,
        }
    }
}
