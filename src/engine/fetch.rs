//! Getting messages without a connection, as the management API does.

use super::acks::Verdict;
use super::ids::ConnectionId;
use super::refusal::{Refusal, Stop};
use super::spec::Access;
use super::users::Actor;
use super::view::{MessageView, QueuedView};
use super::{ChannelId, Engine, QueueId};
use crate::wire::ReplyCode;

/// A fetch ends early once it holds this much.
const MAX_FETCH_BYTES: usize = 64 << 20;

/// What becomes of the messages once all of them have been got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FetchMode {
    Ack,
    Reject,
    Requeue,
}

/// One message of a [`Fetch`], and how many were ready behind it.
#[derive(Clone, Debug, PartialEq)]
pub struct Fetched {
    pub message: MessageView,
    pub redelivered: bool,
    pub remaining: u64,
}

/// A run of gets. Pass it to [`Engine::get_as`] until that gives something other than
/// [`Stop::NotYet`].
#[derive(Debug)]
pub struct Fetch(ConnectionId);

/// What it has got stays unacked until the end.
#[derive(Clone, Debug)]
pub(super) struct FetchState {
    queue: String,
    count: usize,
    body_bytes: usize,
    mode: FetchMode,
    channel: ChannelId,
    fetched: Vec<Fetched>,
    fetched_bytes: usize,
    outcome: Result<(), Stop>,
}

/// What the latest peek that had to wait for the disk has seen so far.
#[derive(Clone, Debug)]
pub(super) struct Glimpse {
    queue: QueueId,
    count: usize,
    body_bytes: usize,
    seen: Vec<QueuedView>,
    is_reading: bool,
}

impl Engine {
    /// Each body is cut to `body_bytes`.
    pub fn start_fetch(
        &mut self,
        actor: &Actor,
        queue: &str,
        count: usize,
        body_bytes: usize,
        mode: FetchMode,
    ) -> Fetch {
        let connection = self.new_connection_id();
        let client = self.open_client(connection, &mut actor.clone(), None);
        let channel = self.open_channel(client, 1);
        let state = FetchState {
            queue: queue.into(),
            count,
            body_bytes,
            mode,
            channel,
            fetched: Vec::new(),
            fetched_bytes: 0,
            outcome: Err(Stop::NotYet),
        };
        self.fetches.insert(connection, state);
        Fetch(connection)
    }

    /// Goes on with the fetch, and gives its messages once it has all of them.
    pub fn get_as(&mut self, fetch: &mut Fetch) -> Result<Vec<Fetched>, Stop> {
        self.advance_fetches();
        let finished = |_: &_, state: &mut FetchState| state.outcome != Err(Stop::NotYet);
        let (_, state) = self
            .fetches
            .extract_if(fetch.0..=fetch.0, finished)
            .next()
            .ok_or(Stop::NotYet)?;
        state.outcome.map(|()| state.fetched)
    }

    /// Also called as each read completes, because a large body may be trimmed away again before
    /// the caller next asks.
    pub(super) fn advance_fetches(&mut self) {
        let mut fetches = std::mem::take(&mut self.fetches);
        for (&connection, state) in &mut fetches {
            if state.outcome == Err(Stop::NotYet) {
                state.outcome = self.fetch_rest(state);
                if state.outcome != Err(Stop::NotYet) {
                    self.close_client(connection, None);
                }
            }
        }
        self.fetches = fetches;
    }

    fn fetch_rest(&mut self, fetch: &mut FetchState) -> Result<(), Stop> {
        if !self.channels.contains_key(fetch.channel) {
            return Err(
                Refusal::new(ReplyCode::ConnectionForced, "the get was interrupted").into(),
            );
        }

        while fetch.fetched.len() < fetch.count && fetch.fetched_bytes < MAX_FETCH_BYTES {
            let Some((handed, remaining)) = self.get(fetch.channel, &fetch.queue, false)? else {
                break;
            };
            let message = handed.message.view(fetch.body_bytes);
            fetch.fetched_bytes +=
                message.body.len() + message.encoded_properties.len() + size_of::<Fetched>();
            fetch.fetched.push(Fetched {
                message,
                redelivered: handed.redelivered,
                remaining,
            });
        }
        let verdict = match fetch.mode {
            FetchMode::Ack => Verdict::Ack,
            mode => Verdict::refusing(mode == FetchMode::Requeue),
        };
        Ok(self.answer(fetch.channel, 0, true, verdict)?)
    }

    /// Shows the first ready messages and changes nothing. Those that are only on disk come without
    /// their message and are asked for, so a later call shows more, up to about a megabyte.
    pub fn peek(
        &mut self,
        actor: &Actor,
        name: &str,
        count: usize,
        body_bytes: usize,
    ) -> Result<Vec<QueuedView>, Refusal> {
        self.check_access(actor, Access::Read, "queue", name)?;
        let id = self.find_queue(actor, name)?;
        let (views, queue) = (self.glimpse_again(id, count, body_bytes), &self.queues[id]);
        if views.iter().filter(|view| view.message.is_some()).count()
            < count.min(queue.ready.count as usize)
        {
            for &(_, list) in &queue.lanes {
                let returned = queue
                    .returned
                    .iter()
                    .take(count)
                    .filter(|slot| slot.list == list);
                self.store.load_taken(list, returned.map(|slot| slot.seq));
                self.store.load_front(list, true);
            }
            self.glimpse = Some(Glimpse {
                queue: id,
                count,
                body_bytes,
                seen: views.clone(),
                is_reading: true,
            });
        }
        Ok(views)
    }

    /// Called as a read completes, for the same reason as [`Self::advance_fetches`].
    pub(super) fn advance_peek(&mut self, id: QueueId) {
        if let Some(Glimpse {
            queue,
            count,
            body_bytes,
            is_reading: true,
            ..
        }) = self.glimpse
            && queue == id
        {
            let seen = self.glimpse_again(id, count, body_bytes);
            let is_reading = seen.iter().all(|view| view.message.is_none());
            self.glimpse = Some(Glimpse {
                queue,
                count,
                body_bytes,
                seen,
                is_reading,
            });
        }
    }

    /// The first ready messages, with those filled in that were seen before and are cold again.
    fn glimpse_again(&mut self, id: QueueId, count: usize, body_bytes: usize) -> Vec<QueuedView> {
        let mut views = self.first_ready(&self.queues[id], count, body_bytes);
        let earlier = self
            .glimpse
            .take_if(|it| it.queue == id && it.body_bytes == body_bytes);
        for seen in earlier.into_iter().flat_map(|it| it.seen) {
            if let Some(view) = views.iter_mut().find(|view| view.place == seen.place) {
                view.message = view.message.take().or(seen.message);
            }
        }
        views
    }
}
