//! Bytes from a file or a pipe: hashed as they come, then decompressed.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek};
use std::path::Path;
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

/// What files are that start with these bytes, and what to do with them.
const UNREAD: [(&[u8], &str); 12] = [
    (b"\xfd7zXZ\0", "compressed with xz; unpack it, or pipe `xz -dc FILE` into -"),
    (b"\x04\x22\x4d\x18", "compressed with LZ4; unpack it, or pipe `lz4 -dc FILE` into -"),
    (b"7z\xbc\xaf", "a 7z archive; unpack it first"),
    (b"FEA1\0", "version 1 of Feather; save it as version 2, or as Parquet"),
    (b"Obj\x01", "an Avro file; save the table as Parquet or CSV"),
    (b"SQLite f", "an SQLite database; pipe `sqlite3 -csv -header FILE QUERY` into -"),
    (b"\x89HDF", "an HDF5 file; save the table as Parquet or CSV"),
    (b"\x93NUMPY", "a NumPy array; pass it to the Python package, or save it as CSV"),
    (b"\x80\x04\x95", "a pickle; pass its frame to the Python package, or save it as Parquet"),
    (b"\x80\x05\x95", "a pickle; pass its frame to the Python package, or save it as Parquet"),
    (b"%PDF-", "a PDF document, not a table"),
    (b"BZh", "compressed with bzip2; unpack it, or pipe `bzip2 -dc FILE` into -"),
];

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

    pub(crate) fn reset(&self) {
        if let Some(hash) = &self.0 {
            locked(hash).reset();
        }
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
    /// The file, if it can be read again. It shares its position with `bytes`.
    pub(crate) file: Option<File>,
    /// The first bytes.
    pub(crate) magic: Vec<u8>,
    compressed: bool,
}

/// The first eight bytes, and all of them again. It stops at a line's end, after which a pipe may fall silent.
fn peek<'a>(mut bytes: Bytes<'a>) -> io::Result<(Vec<u8>, Bytes<'a>)> {
    let mut magic = Vec::new();
    while magic.len() < 8
        && !matches!(magic.last(), Some(b'\n' | b'\r'))
        && bytes.by_ref().take(1).read_to_end(&mut magic)? > 0
    {}
    Ok((magic.clone(), Box::new(Cursor::new(magic).chain(bytes))))
}

impl<'a> Source<'a> {
    pub(crate) fn open(path: &Path, hash: bool, keep_waiting: &'a dyn Fn() -> bool) -> Result<Self, Error> {
        let (deadline, fingerprint) = (Deadline::default(), Fingerprint::new(hash));
        let (name, pipe) = if path == Path::new("-") {
            ("standard input".to_owned(), Pipe::new(io::stdin(), keep_waiting, deadline.clone()))
        } else {
            let name = path.display().to_string();
            let file = File::open(path).map_err(|error| Error::io(&name, &error))?;
            if path.is_file() {
                let twin = file.try_clone().ok();
                return Ok(Self { file: twin, ..Self::new(name, Box::new(file), fingerprint)? });
            }
            (name, Pipe::new(file, keep_waiting, deadline.clone()))
        };
        Ok(Self { deadline: Some(deadline), ..Self::new(name, Box::new(pipe), fingerprint)? })
    }

    pub(crate) fn new(name: String, bytes: Bytes<'a>, fingerprint: Fingerprint) -> Result<Self, Error> {
        let unpack = || {
            let (magic, bytes) = peek(Box::new(Hashed(bytes, fingerprint.clone())))?;
            let (compressed, (magic, bytes)) = match magic[..] {
                [0x1f, 0x8b, ..] => (true, peek(Box::new(flate2::read::MultiGzDecoder::new(bytes)))?),
                // The second is a skippable frame, with which pzstd starts.
                [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                    (true, peek(Box::new(zstd::Decoder::new(bytes)?))?)
                }
                _ => (false, (magic, bytes)),
            };
            Ok((compressed, magic, bytes))
        };
        let (compressed, magic, bytes) = unpack().map_err(|error| Error::io(&name, &error))?;
        Ok(Self { name, bytes, fingerprint, deadline: None, file: None, magic, compressed })
    }

    /// The format, if the first bytes show that it is not text; an error if they show one that is not read.
    pub(crate) fn binary_format(&self) -> Result<Option<Format>, Error> {
        if let Some((_, what)) = UNREAD.iter().find(|(magic, _)| self.magic.starts_with(magic)) {
            return Err(Error::file(&self.name, format!("this is {what}")));
        }
        let formats = [
            (&b"PAR1"[..], Format::Parquet),
            (b"ARROW1\0\0", Format::Arrow),
            (b"\xff\xff\xff\xff", Format::Arrow),
            (b"PK\x03\x04", Format::Excel),
            (b"\xd0\xcf\x11\xe0", Format::Excel),
        ];
        Ok(formats.into_iter().find(|(magic, _)| self.magic.starts_with(magic)).map(|(_, format)| format))
    }

    /// All the bytes as a file, for a format that has its index at the end. A stream goes to a temporary one.
    pub(crate) fn seekable(&mut self) -> Result<File, Error> {
        let mut whole = || {
            let mut file = match self.file.take().filter(|_| !self.compressed) {
                Some(file) if self.fingerprint.0.is_none() => file,
                Some(file) => io::copy(&mut self.bytes, &mut io::sink()).and(Ok(file))?,
                None => tempfile::tempfile()
                    .and_then(|mut copy| io::copy(&mut self.bytes, &mut copy).and(Ok(copy)))?,
            };
            file.rewind().and(Ok(file))
        };
        whole().map_err(|error| Error::io(&self.name, &error))
    }
}
