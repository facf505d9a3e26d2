//! Blocks from lines of text. A large file is read and parsed ahead, on a thread of its own.

use std::io::Seek;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use crate::block::{Block, is_total};
use crate::delimited::Delimited;
use crate::lines::Lines;
use crate::source::Source;
use crate::{Error, ErrorKind, Names, Options, json, svmlight};

/// A file of this many bytes takes a few milliseconds, which is worth a thread.
const LARGE_FILE: u64 = 1 << 20;
/// The text of a block that is used where it was parsed, so that all of it stays in the nearest cache.
const NEAR_BYTES: usize = 8 << 10;
/// The text of a block that goes to another thread, so that the threads seldom wake each other.
const AHEAD_BYTES: usize = 256 << 10;

pub(crate) enum Parser {
    Delimited(Box<Delimited>),
    Json(Box<Names>),
    Svmlight,
}

impl Parser {
    /// Adds rows until the block has `rows` or about `bytes`. It stays empty only at the end.
    pub(crate) fn fill(&mut self, lines: &mut Lines<'_>, block: &mut Block, rows: usize, bytes: usize) {
        let size = |block: &Block| block.text.len() + 4 * block.numbers.len();
        while block.rows.len() < rows && size(block) < bytes {
            let read = match self {
                Self::Delimited(parser) => parser.read(lines, block, rows, bytes - size(block)),
                Self::Json(names) => json::read(names, lines, block),
                Self::Svmlight => svmlight::read(lines, block),
            };
            match read {
                Ok(true) => {}
                Ok(false) => break,
                Err(fault) => {
                    let is_fatal = fault.kind != ErrorKind::Row;
                    block.fail(lines.number, lines.lacks_ending(), fault);
                    if is_fatal {
                        return;
                    }
                }
            }
        }
        if let Self::Delimited(parser) = self
            && is_total(block.last().written(0))
        {
            match lines.is_at_end(parser.delimiter) {
                Ok(is_at_end) => block.ends_with_total = is_at_end,
                Err(fault) => block.fail(lines.number, false, fault),
            }
        }
    }
}

pub(crate) struct Feed<'a> {
    pub(crate) lines: Lines<'a>,
    pub(crate) parser: Parser,
    most_rows: usize,
    /// The blocks that the thread has filled, and the way back for those that are used up.
    ahead: Option<(Receiver<Block>, Sender<Block>)>,
    encoding: Option<String>,
}

impl<'a> Feed<'a> {
    pub(crate) fn new(lines: Lines<'a>, parser: Parser, options: &Options) -> Self {
        let most_rows = if lines.is_pipe() { 1 } else { options.most_rows() };
        Self { lines, parser, most_rows, ahead: None, encoding: options.encoding.clone() }
    }

    /// Fills an empty block with the next rows, if there are any.
    pub(crate) fn fill(&mut self, block: &mut Block) -> Result<(), Error> {
        self.start_thread();
        let Some((filled, spare)) = &self.ahead else {
            self.parser.fill(&mut self.lines, block, self.most_rows, NEAR_BYTES);
            return Ok(());
        };
        let next = filled.recv().map_err(|_| Error::file(&self.lines.name, "it cannot be read further"))?;
        _ = spare.send(std::mem::replace(block, next));
        Ok(())
    }

    /// The thread reads the file anew from its start, as what has read it so far may be borrowed.
    fn start_thread(&mut self) -> Option<()> {
        let mut file = self.lines.file.take()?;
        if file.metadata().ok()?.len() < LARGE_FILE || thread::available_parallelism().ok()?.get() < 2 {
            return None;
        }
        let (give_parser, parser) = mpsc::channel::<Parser>();
        let (send, filled) = mpsc::sync_channel(2);
        let (spare, spares) = mpsc::channel::<Block>();
        let (name, fingerprint) = (self.lines.name.clone(), self.lines.fingerprint.clone());
        let (encoding, passed, rows) = (self.encoding.clone(), self.lines.number, self.most_rows);
        let reopen = move || {
            file.rewind().map_err(|error| Error::io(&name, &error))?;
            fingerprint.reset();
            let source = Source::new(name, Box::new(file), fingerprint)?;
            let mut lines = Lines::new(source, encoding.as_deref(), |_| true)?;
            while lines.number < passed && lines.next_bytes()?.is_some() {}
            Ok::<_, Error>(lines)
        };
        let work = move || {
            let (mut parser, mut lines) = (parser.recv().ok()?, reopen());
            loop {
                let mut block = spares.try_recv().unwrap_or_default();
                match &mut lines {
                    Ok(lines) => parser.fill(lines, &mut block, rows, AHEAD_BYTES),
                    Err(fault) => block.fail(passed, false, fault.clone()),
                }
                if send.send(block).is_err() {
                    return Some(());
                }
            }
        };
        thread::Builder::new().spawn(work).ok()?;
        self.ahead = Some((filled, spare));
        give_parser.send(std::mem::replace(&mut self.parser, Parser::Svmlight)).ok()
    }
}
