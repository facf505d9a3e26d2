//! The session's thread. Clients take turns, and all that a round has answered shares one sync.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use hyper::body::Bytes;
use regretta_data::date_text;
use regretta_report::{Page, Section};
use tokio::sync::oneshot;

use crate::serve::answering::Measured;
use crate::serve::server::Server;
use crate::serve::{clock, metrics, protocol};
use crate::{Code, Error, Monitor};

/// How long one batch, or the metrics, may keep the session at a time.
const TURN: Duration = Duration::from_millis(2);
/// The pause after a report or a turn of the metrics is this many times what it took.
const REST: u32 = 4;
/// A scrape that has waited so long gets the last figures.
const SCRAPE_PATIENCE: Duration = Duration::from_secs(2);
/// The same for the first scrape, which Prometheus gives ten seconds.
const FIRST_PATIENCE: Duration = Duration::from_secs(8);
/// A row's columns stay in the task, and each makes every later request slower.
const MAX_CELLS: usize = 10_000;
/// How often an idle service looks for a signal.
const POLL: Duration = Duration::from_millis(50);

/// The requests of one body, and their answers so far.
pub(super) struct Batch {
    text: String,
    left: VecDeque<Range<usize>>,
    is_array: bool,
    has_reported: bool,
    answers: Vec<u8>,
    /// Why a lone request was refused.
    refusal: Option<Code>,
}

impl Batch {
    pub(super) fn new(text: String, places: Vec<Range<usize>>, is_array: bool) -> Self {
        let answers = if is_array { b"[".to_vec() } else { Vec::new() };
        Self { text, left: places.into(), is_array, has_reported: false, answers, refusal: None }
    }

    /// Why one of its requests would cost the other clients too much.
    fn harm(&self, request: &str) -> Option<String> {
        if self.has_reported && protocol::is_report(request) {
            return Some("an array holds at most one report".to_owned());
        }
        (request.len() > 4 * MAX_CELLS && protocol::cells(request) > MAX_CELLS)
            .then(|| format!("over HTTP a row has at most {MAX_CELLS} cells"))
    }
}

pub(super) enum Wanted {
    Answers(Batch),
    Report,
    Page,
    Metrics,
}

#[derive(Clone)]
pub(super) enum Reply {
    Json(Option<Code>, Bytes),
    Page(Arc<Page>),
    Metrics(String),
}

pub(super) struct Job {
    pub(super) wanted: Wanted,
    pub(super) reply: oneshot::Sender<Reply>,
    pub(super) since: Instant,
}

pub(super) struct Queue<'a, 'b> {
    server: &'a mut Server<'b>,
    monitor: &'a dyn Monitor,
    jobs: VecDeque<Job>,
    /// What is sent after the next commit.
    replies: Vec<(oneshot::Sender<Reply>, Reply)>,
    /// No report is made before then.
    rests_until: Instant,
    /// When the result was begun that is being made, and the time that it has taken.
    reporting: Option<(Instant, Duration)>,
    /// The result as JSON and as a page, for all who asked before it was begun.
    result: Option<(Instant, [Reply; 2])>,
    /// The metrics that are being gathered, and the last whole ones, each with when it began.
    gathering: Option<(Instant, Vec<Measured>)>,
    gathered: Option<(Instant, String)>,
    requests: u64,
    refused: u64,
}

impl<'a, 'b> Queue<'a, 'b> {
    pub(super) fn new(server: &'a mut Server<'b>, monitor: &'a dyn Monitor) -> Self {
        Self {
            server,
            monitor,
            jobs: VecDeque::new(),
            replies: Vec::new(),
            rests_until: Instant::now(),
            reporting: None,
            result: None,
            gathering: None,
            gathered: None,
            requests: 0,
            refused: 0,
        }
    }

    fn is_resting(&self) -> bool {
        Instant::now() < self.rests_until
    }

    fn rest_after(&mut self, start: Instant) {
        self.rests_until = Instant::now() + REST * start.elapsed();
    }

    /// Answers a batch's next requests. Returns its reply once it has them all.
    fn answer(&mut self, batch: &mut Batch) -> Result<Option<Reply>, Error> {
        let turn = Instant::now();
        while let Some(place) = batch.left.front().cloned() {
            let (request, start) = (&batch.text[place], Instant::now());
            let must_wait = start < self.rests_until && !batch.has_reported && protocol::is_report(request);
            if must_wait || start - turn > TURN {
                return Ok(None);
            }
            let refusal = if let Some(problem) = batch.harm(request) {
                protocol::write_error(Code::BadRequest, &problem, &mut batch.answers);
                Some(Code::BadRequest)
            } else {
                let handled = self.server.take(request.as_bytes(), &mut batch.answers, self.monitor)?;
                if handled.is_report {
                    batch.has_reported = true;
                    self.rest_after(start);
                }
                handled.refusal
            };
            self.requests += 1;
            self.refused += u64::from(refusal.is_some());
            batch.refusal = refusal.filter(|_| !batch.is_array);
            batch.left.pop_front();
            batch.answers.extend((!batch.left.is_empty()).then_some(b','));
        }
        batch.answers.extend(batch.is_array.then_some(b']'));
        Ok(Some(Reply::Json(batch.refusal, std::mem::take(&mut batch.answers).into())))
    }

    fn report(&mut self, since: Instant, as_page: bool) -> Option<Reply> {
        let forms = self.result.as_ref().filter(|(began, _)| *began >= since);
        if forms.is_none() && !self.is_resting() {
            self.reporting.get_or_insert((Instant::now(), Duration::ZERO));
        }
        forms.map(|(_, forms)| forms[usize::from(as_page)].clone())
    }

    /// Makes the next part of the result, if a client has asked for it. Returns whether one has.
    fn make_result(&mut self) -> Result<bool, Error> {
        let (Some((began, cost)), start) = (self.reporting.take(), Instant::now()) else { return Ok(false) };
        let (refusal, json, page) = match self.server.session.task.result_in_parts(self.monitor) {
            Ok(None) => {
                self.reporting = Some((began, cost + start.elapsed()));
                return Ok(true);
            }
            Ok(Some(finished)) => (None, finished.json.into_bytes(), finished.page.ok_or(String::new())),
            Err(error) => {
                let (why, mut json) = (error.to_string(), Vec::new());
                let code = error.code().ok_or(error)?;
                protocol::write_error(code, &why, &mut json);
                (Some(code), json, Err(why))
            }
        };
        let empty = |why| {
            Page::new("regretta", [Section::new("No report").text(format!("There is none, as {why}."))])
        };
        let mut page = page.unwrap_or_else(empty);
        let (now, waiting) =
            (date_text((clock::now() / 1000) as f64 / 86_400.0), self.server.session.pending().len());
        page.subtitle =
            format!("As of {now}, when {waiting} decision(s) awaited an outcome. This page reloads itself.");
        self.result = Some((began, [Reply::Json(refusal, json.into()), Reply::Page(page.into())]));
        self.rest_after(start - cost);
        Ok(true)
    }

    /// Measures the next series, if a scrape has asked for that.
    fn gather(&mut self) -> Result<(), Error> {
        let (start, may_work) = (Instant::now(), !self.is_resting());
        let Some((began, series)) = self.gathering.as_mut().filter(|_| may_work) else { return Ok(()) };
        while start.elapsed() < TURN {
            let Some(next) = self.server.session.task.measure(series.len())? else {
                self.gathered = Some((*began, metrics::text(std::mem::take(series))));
                self.gathering = None;
                break;
            };
            series.push(next);
        }
        self.rest_after(start);
        Ok(())
    }

    fn scrape(&mut self, since: Instant) -> Option<Reply> {
        let is_fresh = self.gathered.as_ref().is_some_and(|(began, _)| *began >= since);
        if !is_fresh {
            self.gathering.get_or_insert_with(|| (Instant::now(), Vec::new()));
        }
        if !is_fresh
            && since.elapsed() < if self.gathered.is_some() { SCRAPE_PATIENCE } else { FIRST_PATIENCE }
        {
            return None;
        }
        let mut text = String::new();
        if let Some((began, figures)) = &self.gathered {
            text.clone_from(figures);
            let age = began.elapsed().as_secs_f64();
            metrics::single(
                &mut text,
                "figures_age_seconds",
                "How long ago the figures above were taken.",
                age,
            );
        }
        metrics::single(&mut text, "requests_total", "The requests since the service began.", self.requests);
        metrics::single(
            &mut text,
            "refused_requests_total",
            "Those that were answered with an error.",
            self.refused,
        );
        Some(Reply::Metrics(text))
    }

    /// Gives a job its turn. Returns whether it could go on at once.
    fn advance(&mut self, mut job: Job) -> Result<bool, Error> {
        let before = self.requests;
        let reply = match &mut job.wanted {
            Wanted::Answers(batch) => self.answer(batch)?,
            Wanted::Report => self.report(job.since, false),
            Wanted::Page => self.report(job.since, true),
            Wanted::Metrics => self.scrape(job.since),
        };
        let goes_on = reply.is_none() && self.requests > before;
        match reply {
            Some(reply) => self.replies.push((job.reply, reply)),
            None => self.jobs.push_back(job),
        }
        Ok(goes_on)
    }

    /// Does the jobs that come, until a signal does.
    pub(super) fn run(mut self, arrivals: mpsc::Receiver<Job>) -> Result<(), Error> {
        let (mut pause, mut sync, mut clients) = (Duration::ZERO, Duration::ZERO, 0);
        while self.monitor.keep_waiting() {
            match arrivals.recv_timeout(pause) {
                Ok(job) => self.jobs.extend([job].into_iter().chain(arrivals.try_iter())),
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                Err(_) => return Err(Error::input("the network's thread has failed")),
            }
            let mut is_busy = false;
            for _ in 0..self.jobs.len() {
                is_busy |= self.jobs.pop_front().map_or(Ok(false), |job| self.advance(job))?;
            }
            self.result = None;
            if !self.replies.is_empty() {
                // Those who were answered last are about to ask again. Waiting a moment for them saves a whole sync.
                let start = Instant::now();
                while !is_busy
                    && self.replies.len() < clients
                    && let Some(left) = sync.checked_sub(start.elapsed())
                    && let Ok(job) = arrivals.recv_timeout(left.min(sync / 2))
                {
                    is_busy |= self.advance(job)?;
                }
                let start = Instant::now();
                self.server.commit()?;
                sync = start.elapsed().min(TURN * 2);
                let known = self.jobs.len();
                self.jobs.extend(arrivals.try_iter());
                is_busy |= self.jobs.len() > known;
                clients = self.replies.len() + self.jobs.len() - known;
                self.replies.drain(..).for_each(|(client, reply)| _ = client.send(reply));
            }
            self.gather()?;
            is_busy |= self.make_result()?;
            let is_awaited = !self.jobs.is_empty() || self.gathering.is_some();
            let rest = self.rests_until.saturating_duration_since(Instant::now()).max(TURN / 2);
            let own = if is_busy {
                Duration::ZERO
            } else if is_awaited {
                rest.min(POLL)
            } else {
                POLL
            };
            pause = self.server.tend()?.map_or(own, |wanted| wanted.min(own));
        }
        Err(Error::Interrupted)
    }
}
