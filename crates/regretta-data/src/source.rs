//! Bytes from a file or a pipe: hashed as they come, then decompressed.

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use sha2::{Digest, Sha256};

use crate::Error;

/// The kind of the error with which a read ends when the caller stops waiting.
pub(crate) const STOPPED: io::ErrorKind = io::ErrorKind::ConnectionAborted;

/// A pipe, read on a thread of its own so that a silent one cannot block Ctrl-C.
struct Pipe<'a> {
    chunks: Receiver<io::Result<Vec<u8>>>,
    current: Cursor<Vec<u8>>,
    keep_waiting: &'a dyn Fn() -> bool,
    impatient: Rc<Cell<bool>>,
}

impl<'a> Pipe<'a> {
    fn new(
        mut pipe: impl Read + Send + 'static,
        keep_waiting: &'a dyn Fn() -> bool,
        impatient: Rc<Cell<bool>>,
    ) -> Self {
        let (sender, chunks) = mpsc::sync_channel(4);
        std::thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            loop {
                match pipe.read(&mut buffer) {
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    Ok(0) => break,
                    result
                        if sender
                            .send(
                                result
                                    .as_ref()
                                    .map(|&length| buffer[..length].to_vec())
                                    .map_err(|error| error.kind().into()),
                            )
                            .is_err() =>
                    {
                        break;
                    }
                    _ => {}
                }
            }
        });
        Self { chunks, current: Cursor::default(), keep_waiting, impatient }
    }
}

impl Read for Pipe<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.position() == self.current.get_ref().len() as u64 {
            match self.chunks.recv_timeout(Duration::from_millis(100)) {
                Ok(chunk) => self.current = Cursor::new(chunk?),
                // Ctrl-C also ends the writer, whose last line may be cut short.
                Err(_) if !(self.keep_waiting)() => return Err(io::Error::new(STOPPED, "interrupted")),
                Err(RecvTimeoutError::Disconnected) => return Ok(0),
                Err(RecvTimeoutError::Timeout) if self.impatient.get() => {
                    return Err(io::ErrorKind::WouldBlock.into());
                }
                Err(RecvTimeoutError::Timeout) => {}
            }
        }
        self.current.read(buffer)
    }
}

/// The hash of the bytes read so far, if one was asked for.
#[derive(Clone, Default)]
pub(crate) struct Fingerprint(Option<Rc<RefCell<Sha256>>>);

impl Fingerprint {
    pub(crate) fn hex(&self) -> Option<String> {
        self.0.as_ref().map(|hash| format!("{:x}", hash.borrow().clone().finalize()))
    }
}

struct Hashed<'a>(Box<dyn Read + 'a>, Fingerprint);

impl Read for Hashed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        if let Some(hash) = &self.1.0 {
            hash.borrow_mut().update(&buffer[..length]);
        }
        Ok(length)
    }
}

pub(crate) struct Source<'a> {
    pub(crate) name: String,
    pub(crate) bytes: Box<dyn Read + 'a>,
    pub(crate) fingerprint: Fingerprint,
    /// While it is set, a silent pipe answers `WouldBlock`.
    pub(crate) impatient: Rc<Cell<bool>>,
    /// The file, if it can be opened again and read as it is.
    pub(crate) plain_path: Option<PathBuf>,
    magic: Vec<u8>,
    compressed: bool,
}

fn peek<'a>(mut bytes: Box<dyn Read + 'a>) -> io::Result<(Vec<u8>, Box<dyn Read + 'a>)> {
    let mut magic = Vec::new();
    bytes.by_ref().take(4).read_to_end(&mut magic)?;
    Ok((magic.clone(), Box::new(Cursor::new(magic).chain(bytes))))
}

impl<'a> Source<'a> {
    pub(crate) fn open(path: &Path, hash: bool, keep_waiting: &'a dyn Fn() -> bool) -> Result<Self, Error> {
        let (impatient, is_stdin) = (Rc::new(Cell::new(false)), path == Path::new("-"));
        let name = if is_stdin { "standard input".to_owned() } else { path.display().to_string() };
        let bytes: Box<dyn Read> = if is_stdin {
            Box::new(Pipe::new(io::stdin(), keep_waiting, impatient.clone()))
        } else {
            let file = File::open(path).map_err(|error| Error::io(&name, &error))?;
            if path.is_file() {
                Box::new(file)
            } else {
                Box::new(Pipe::new(file, keep_waiting, impatient.clone()))
            }
        };
        let source = Self::new(name, bytes, hash)?;
        let plain_path = (!is_stdin && path.is_file() && !source.compressed).then(|| path.to_owned());
        Ok(Self { impatient, plain_path, ..source })
    }

    pub(crate) fn new(name: String, bytes: Box<dyn Read + 'a>, hash: bool) -> Result<Self, Error> {
        let fingerprint = Fingerprint(hash.then(Rc::default));
        let unpack = || {
            let (magic, bytes) = peek(Box::new(Hashed(bytes, fingerprint.clone())))?;
            let (compressed, (magic, bytes)) = match magic[..] {
                [0x1f, 0x8b, ..] => (true, peek(Box::new(flate2::read::MultiGzDecoder::new(bytes)))?),
                [0x28, 0xb5, 0x2f, 0xfd] => (true, peek(Box::new(zstd::Decoder::new(bytes)?))?),
                _ => (false, (magic, bytes)),
            };
            Ok((compressed, magic, bytes))
        };
        let (compressed, magic, bytes) = unpack().map_err(|error| Error::io(&name, &error))?;
        if magic == b"PK\x03\x04" {
            return Err(Error::file(
                &name,
                "this is a zip archive or an Excel workbook; save the table as CSV",
            ));
        }
        Ok(Self { name, bytes, fingerprint, impatient: Rc::default(), plain_path: None, magic, compressed })
    }

    pub(crate) fn is_parquet(&self) -> bool {
        self.magic == b"PAR1"
    }
}
