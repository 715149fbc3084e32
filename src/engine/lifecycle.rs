//! Starting, stopping, and the inputs that come from no client: time and the disk.

use sha2::{Digest, Sha256};

use super::dispatch::WORK_PER_TURN;
use super::event::EventKind;
use super::ids::{Millis, Now};
use super::notice::Notice;
use super::queue::split_list_key;
use super::spec::{PermissionSpec, UserSpec, VhostSpec};
use super::timers::{Calendar, Timer};
use super::{Config, Engine, VhostId};
use crate::store::{Disk, DiskCompletion, DiskRequest, Store, StoreError, Ticket};

impl Engine {
    pub(crate) fn open(config: Config, now: Now, disk: &mut dyn Disk) -> Result<Self, StoreError> {
        let mut engine = Self {
            store: Store::open(config.store, disk)?,
            config,
            now,
            calendar: Calendar::starting(now, 0),
            users: Default::default(),
            access_epoch: 0,
            vhosts: Default::default(),
            vhost_names: Default::default(),
            exchanges: Default::default(),
            sources: Default::default(),
            queues: Default::default(),
            queue_serials: Default::default(),
            clients: Default::default(),
            client_ids: Default::default(),
            channels: Default::default(),
            consumer_count: 0,
            fetches: Default::default(),
            glimpse: None,
            next_queue_serial: 0,
            seats_taken: 0,
            next_connection: 0,
            next_consumer: 0,
            message_ids: Default::default(),
            randoms_drawn: 0,
            agenda: Default::default(),
            postponed: Default::default(),
            chores: Default::default(),
            shipments: Default::default(),
            shippers: Default::default(),
            publishers_go_first: false,
            receipt: None,
            work_left: WORK_PER_TURN,
            awaiting_room: false,
            has_stranded: false,
            retry_timer: None,
            dropped_dead_letters: None,
            last_backlogged: None,
            timers: Default::default(),
            confirming: Vec::new(),
            awaiting_sync: Vec::new(),
            notices: Vec::new(),
            reply_after: None,
            definitions_synced_by: Ticket::default(),
            stopping: false,
            watcher: Default::default(),
            totals: Default::default(),
            router: Default::default(),
            draft: Default::default(),
            death_scratch: Default::default(),
        };
        if !engine.restore(disk)? {
            engine
                .set_up()
                .map_err(|refusal| StoreError::Disk(refusal.text))?;
        }
        engine.finish_chores();
        engine.reply_after = None;
        Ok(engine)
    }

    fn set_up(&mut self) -> Result<(), super::Refusal> {
        self.save_broker_record();
        let (name, password) = self.config.first_user.clone();
        let user = UserSpec::with_password(&name, &password, self.random());
        self.put_user(UserSpec {
            tags: vec!["administrator".into()],
            ..user
        })?;
        let description = "Default virtual host".into();
        self.put_vhost(VhostSpec {
            name: "/".into(),
            description,
            ..VhostSpec::default()
        })?;
        self.put_permission(PermissionSpec::everything(&name, "/"))
            .map(drop)
    }

    /// At most 32 bytes, which nobody without the seed can predict.
    pub fn random<const N: usize>(&mut self) -> [u8; N] {
        self.randoms_drawn += 1;
        let input = [self.config.seed, self.randoms_drawn, self.now.wall].map(u64::to_le_bytes);
        let digest = Sha256::digest(input.as_flattened());
        std::array::from_fn(|index| digest[index])
    }

    pub(super) fn generate_name(&mut self, prefix: &str) -> String {
        use base64::Engine as _;
        format!(
            "{prefix}{}",
            base64::engine::general_purpose::URL_SAFE_NO_PAD.encode(self.random::<16>())
        )
    }

    /// What the broker was started with.
    pub fn config(&self) -> &Config {
        &self.config
    }

    #[inline]
    pub(crate) fn begin_turn(&mut self, now: Now) {
        self.now = Now {
            monotonic: now.monotonic.max(self.now.monotonic),
            wall: now.wall,
        };
        self.work_left = if self.stopping { 0 } else { WORK_PER_TURN };
        self.last_backlogged = None;
        if self.calendar.notice_jump(self.now) && !self.stopping {
            self.save_broker_record();
        }
    }

    #[inline]
    pub(crate) fn end_turn(&mut self) {
        self.postpone_agenda();
        self.receipt = None;
        self.store.tidy(self.now.monotonic);
    }

    /// Each kind of work has a turn's worth to itself, so that none crowds out another, or a client.
    pub(crate) fn handle_timeout(&mut self) {
        let left = self.work_left;
        let kinds = [
            Self::catch_up,
            Self::do_chores,
            Self::ship_a_slice,
            Self::fire_timers,
        ];
        for work in kinds {
            work(self);
            self.run();
            self.postpone_agenda();
            self.work_left = left;
        }
    }

    fn fire_timers(&mut self) {
        while !self.is_tired()
            && let Some(timer) = self.timers.pop_due(self.now.monotonic)
        {
            self.work_left -= 10;
            match timer {
                Timer::Expiry(id) => {
                    self.queues[id].expiry_timer = None;
                    self.schedule(id);
                }
                Timer::Idle(id) => {
                    self.queues[id].idle_timer = None;
                    self.check_idle(id);
                }
                Timer::AckTimeout(id) => self.check_ack_timeout(id),
                Timer::Retry => self.retry_stranded(),
                Timer::NextTurn => {}
            }
            self.run();
        }
    }

    pub(crate) fn next_timeout(&self) -> Option<Millis> {
        let is_idle = self.agenda.is_empty() && self.postponed.is_empty() && self.chores.is_empty();
        let unfinished = (!is_idle || self.can_ship()).then_some(self.now.monotonic);
        let own = unfinished.or(self.timers.next()).filter(|_| !self.stopping);
        own.into_iter().chain(self.store.deadline_ms()).min()
    }

    pub(crate) fn poll_disk(&mut self) -> Option<DiskRequest> {
        let request = self.store.poll_disk(self.now.monotonic);
        self.resume_if_room();
        request
    }

    pub(crate) fn handle_disk(&mut self, done: DiskCompletion) {
        let woken = self.store.handle_disk(self.now.monotonic, done);
        let queue = woken.and_then(|key| self.queue_serials.get(&split_list_key(key).0));
        if self.stopping {
            return;
        }
        let queue = queue.copied();
        // At once and not in its turn, before what was read can be trimmed away again.
        if let Some(id) = queue {
            self.settle(id);
        }
        self.advance_fetches();
        if let Some(id) = queue.filter(|&id| self.queues.contains_key(id)) {
            self.advance_peek(id);
        }
    }

    #[inline]
    pub(crate) fn store(&self) -> &Store {
        &self.store
    }

    pub(crate) fn set_disk_low(&mut self, low: bool) {
        self.store.set_disk_low(low);
    }

    pub(crate) fn set_alarm(&mut self, reason: Option<String>) {
        self.totals.alarm.clone_from(&reason);
        self.report(VhostId::default(), |_| EventKind::Alarm { reason });
    }

    #[inline]
    pub(crate) fn notices(&mut self) -> &mut Vec<Notice> {
        &mut self.notices
    }

    /// The sync that must complete before the last operation may be reported as done.
    #[inline]
    pub fn take_sync(&mut self) -> Option<Ticket> {
        self.reply_after.take()
    }

    /// Whether a sync from [`Self::take_sync`] has completed.
    pub fn is_synced(&self, ticket: Ticket) -> bool {
        self.store.is_synced(ticket)
    }

    /// From here on nothing is delivered, expires or is auto-deleted.
    pub(crate) fn begin_stop(&mut self) {
        (self.stopping, self.work_left) = (true, 0);
    }

    /// Call once every connection is closed.
    pub(crate) fn close_store(&mut self) {
        self.finish_chores();
        self.finish_shipments(|_| true);
        self.store.close();
    }
}
