//! Calling the broker's thread from a handler.

use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use super::{Api, Error};
use crate::broker::Broker;
use crate::engine::{Engine, Now, Stop};
use crate::store::Ticket;

/// How long a piece of a long job holds the broker's thread.
const SLICE: Duration = Duration::from_millis(2);

impl Api {
    /// Runs `work` after each turn of the broker's loop until it gives a value, or nobody waits.
    pub async fn poll<T: Send + 'static>(
        &self,
        mut work: impl FnMut(&mut Broker, Now) -> Option<T> + Send + 'static,
    ) -> Result<T, Error> {
        let (answer, answered) = oneshot::channel();
        let mut answer = Some(answer);
        self.broker.submit(move |broker, now| {
            let Some(value) = work(broker, now) else {
                return answer.as_ref().is_none_or(oneshot::Sender::is_closed);
            };
            // A client that has gone away needs no answer.
            drop(answer.take().map(|answer| answer.send(value)));
            true
        });
        answered
            .await
            .map_err(|_| Error::unavailable("the broker is stopping"))
    }

    /// Runs `work` once. No client is served meanwhile, so it must be quick. What it changed is on
    /// disk when this returns.
    pub async fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Engine) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let mut work = Some(work);
        let run = move |broker: &mut Broker, now| {
            let work = work.take()?;
            Some(broker.administer(now, |engine| (work(engine), engine.take_sync())))
        };
        self.once_synced(self.poll(run).await?).await
    }

    /// Like [`Self::call`], for work that may have to wait for the disk and be run again. It is run
    /// to its end even if the client goes, because it may be holding messages.
    pub async fn retry<T: Send + 'static>(
        &self,
        mut work: impl FnMut(&mut Engine) -> Result<Result<T, Stop>, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let run = move |broker: &mut Broker, now| {
            broker.administer(now, |engine| {
                let outcome = match work(engine) {
                    Ok(Err(Stop::NotYet)) => return None,
                    Ok(Err(Stop::Refused(refusal))) => Err(refusal.into()),
                    Ok(Ok(value)) => Ok(value),
                    Err(error) => Err(error),
                };
                Some((outcome, engine.take_sync()))
            })
        };
        let api = self.clone();
        let task = tokio::spawn(async move { api.poll(run).await });
        self.once_synced(task.await.map_err(Error::unavailable)??)
            .await
    }

    /// Runs `step` for as long as it gives `true`, and lets clients be served in between.
    pub async fn in_slices<T, F>(&self, mut state: T, mut step: F) -> Result<T, Error>
    where
        T: Send + 'static,
        F: FnMut(&mut Engine, &mut T) -> Result<bool, Error> + Send + 'static,
    {
        let mut more = true;
        while more {
            let slice = move |engine: &mut Engine| {
                let start = Instant::now();
                while more && start.elapsed() < SLICE {
                    more = step(engine, &mut state)?;
                }
                Ok((state, step, more))
            };
            (state, step, more) = self.call(slice).await?;
        }
        Ok(state)
    }

    async fn once_synced<T>(
        &self,
        (outcome, sync): (Result<T, Error>, Option<Ticket>),
    ) -> Result<T, Error> {
        if let Some(ticket) = sync {
            let is_done = move |it: &Engine| it.is_synced(ticket) && !it.is_administering();
            self.poll(move |broker, _| is_done(broker.engine()).then_some(()))
                .await?;
        }
        outcome
    }
}
