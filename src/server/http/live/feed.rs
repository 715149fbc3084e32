//! The thread that watches the broker for as long as somebody keeps asking.
//!
//! A reader asks for one update at a time and is answered at the next look, so nothing is ever
//! prepared for one that has stalled. Looks are spaced by what they cost, however many read.

use std::collections::VecDeque;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use serde::Deserialize;
use tokio::sync::oneshot;

use super::batch::{Batch, Owners};
use super::sight::Sight;
use super::{PAUSE_PER_COST, timed};
use crate::analysis::live::{self, Update};
use crate::broker::Broker;
use crate::engine::{Engine, Now, View, Watch};
use crate::server::Handle;
use crate::server::http::Login;

const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
/// Watching stops when nobody has asked for this long.
const LEASE: Duration = Duration::from_secs(5);
/// A reader that misses more looks than this is told that events were left out.
const BATCHES_KEPT: usize = 20;
/// Each reader is given a view of its own, and no client is served meanwhile.
const MOST_READERS_PER_LOOK: usize = 16;
const MOST_FOLLOWED_PER_SECOND: u32 = 100;
/// Fewer messages are followed when each makes many events, as in a wide fan-out.
const EVENTS_PER_SECOND: usize = 1500;
const MOST_EVENTS_PER_UPDATE: usize = 5000;
const MESSAGES_LISTED: usize = 24;
/// With more queues, messages are listed only for the one that a reader names.
const MOST_QUEUES_LISTED: u64 = 100;

/// Where a reader has got to, and the queue that it is looking at.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Position {
    run: u64,
    batch: u64,
    vhost: String,
    queue: String,
}

struct Reader {
    login: Login,
    position: Position,
    answer: oneshot::Sender<Vec<u8>>,
}

/// Its thread ends when the last clone is dropped.
#[derive(Clone)]
pub(super) struct Feed(mpsc::Sender<Reader>);

impl Feed {
    pub fn start(broker: Handle) -> Self {
        let (feed, readers) = mpsc::channel();
        let watcher = Watcher {
            run: getrandom::u64().expect("the broker has already drawn its seed"),
            per_second: MOST_FOLLOWED_PER_SECOND,
            ..Watcher::default()
        };
        std::thread::Builder::new()
            .name("live".into())
            .spawn(move || serve(watcher, &readers, &broker))
            .expect("a server that is starting can have a thread");
        Self(feed)
    }

    /// An encoded [`Update`], or `None` if the broker has stopped.
    pub async fn next(&self, login: Login, position: Position) -> Option<Vec<u8>> {
        let (answer, answered) = oneshot::channel();
        let reader = Reader {
            login,
            position,
            answer,
        };
        self.0.send(reader).ok()?;
        answered.await.ok()
    }
}

fn serve(mut watcher: Watcher, readers: &mpsc::Receiver<Reader>, broker: &Handle) -> Option<()> {
    let mut due = Instant::now();
    loop {
        let first = match readers.recv_timeout(LEASE) {
            Ok(reader) => reader,
            Err(_) => {
                on_broker(broker, |broker, _| broker.watch(Watch::Nothing))?;
                watcher.forget();
                readers.recv().ok()?
            }
        };
        std::thread::sleep(due.saturating_duration_since(Instant::now()));
        let waiting: Vec<Reader> = [first]
            .into_iter()
            .chain(readers.try_iter())
            .filter(|reader| !reader.answer.is_closed())
            .take(MOST_READERS_PER_LOOK)
            .collect();

        let (answers, looking);
        ((watcher, answers), looking) = on_broker(broker, move |broker, now| {
            timed(|| {
                let updates = watcher.look(broker, now, &waiting);
                (watcher, updates.into_iter().zip(waiting))
            })
        })?;
        let ((), writing) = timed(|| {
            for (update, reader) in answers {
                reader.answer.send(live::encode(&update)).ok();
            }
        });
        due = Instant::now() + SHORTEST_PAUSE.max((looking + writing) * PAUSE_PER_COST);
    }
}

fn on_broker<T: Send + 'static>(
    broker: &Handle,
    work: impl FnOnce(&mut Broker, Now) -> T + Send + 'static,
) -> Option<T> {
    let (done, result) = mpsc::channel();
    let mut work = Some(work);
    broker.submit(move |broker, now| {
        if let Some(work) = work.take() {
            done.send(work(broker, now)).ok();
        }
        true
    });
    result.recv().ok()
}

#[derive(Default)]
struct Watcher {
    run: u64,
    /// The number of the last of `batches`.
    latest: u64,
    batches: VecDeque<Batch>,
    owners: Owners,
    unwatched: u64,
    per_second: u32,
}

impl Watcher {
    fn forget(&mut self) {
        // The skipped number stands for all that happens unwatched.
        self.latest += 1;
        (self.batches, self.owners) = Default::default();
    }

    fn look(&mut self, broker: &mut Broker, now: Now, readers: &[Reader]) -> Vec<Update> {
        let (totals, view) = broker.administer(now, |engine| {
            let totals = engine.totals();
            let is_small = totals.queues <= MOST_QUEUES_LISTED;
            (totals, engine.view(usize::from(is_small) * MESSAGES_LISTED))
        });
        let before = std::mem::replace(&mut self.owners, Owners::of(&view));
        let unwatched = std::mem::replace(&mut self.unwatched, totals.unwatched);
        let batch = Batch::new(
            broker.take_events(),
            before,
            &self.owners,
            totals.unwatched > unwatched,
        );
        if let Some(events) = batch.events_per_message() {
            self.per_second =
                ((EVENTS_PER_SECOND / events) as u32).clamp(1, MOST_FOLLOWED_PER_SECOND);
        }
        broker.watch(Watch::Sample {
            per_second: self.per_second,
        });
        if self.batches.len() == BATCHES_KEPT {
            self.batches.pop_front();
        }
        self.batches.push_back(batch);
        self.latest += 1;

        let unroutable = totals.unroutable_dropped + totals.unroutable_returned;
        let views = std::iter::repeat_n(view, readers.len());
        let updates = readers.iter().zip(views).map(|(reader, mut view)| {
            if totals.queues > MOST_QUEUES_LISTED {
                list_messages(&mut view, broker.engine(), &reader.position);
            }
            let sight = Sight::new(broker.engine(), &reader.login);
            sight.narrow(&mut view, &self.owners);
            Update {
                view,
                alarm: totals.alarm.clone(),
                unroutable: sight.monitors.then_some(unroutable),
                ..self.news(&sight, &reader.position)
            }
        });
        updates.collect()
    }

    fn news(&self, sight: &Sight<'_>, position: &Position) -> Update {
        let unread = match position.run == self.run {
            true => self.latest.saturating_sub(position.batch) as usize,
            false => 0,
        };
        let has_gap = unread > self.batches.len();
        let mut update = Update {
            run: self.run,
            batch: self.latest,
            is_sampled: has_gap,
            is_reshaped: has_gap,
            ..Update::default()
        };
        for batch in self
            .batches
            .range(self.batches.len().saturating_sub(unread)..)
        {
            let room = MOST_EVENTS_PER_UPDATE - update.events.len();
            let mut events = batch.seen_by(sight);
            update.events.extend(events.by_ref().take(room));
            update.is_sampled |= batch.is_sampled || events.next().is_some();
            update.is_reshaped |= batch.reshapes();
        }
        update
    }
}

fn list_messages(view: &mut View, engine: &Engine, position: &Position) {
    if let Some(listed) = engine.queue_view(&position.vhost, &position.queue, MESSAGES_LISTED)
        && let Some(queue) = view.queues.iter_mut().find(|it| it.spec == listed.spec)
    {
        *queue = listed;
    }
}
