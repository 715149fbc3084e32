//! Calling the broker's thread from a handler.

use tokio::sync::oneshot;

use super::{Api, Error};
use crate::broker::Broker;
use crate::engine::{Engine, Now};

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
        let (outcome, sync) = self.poll(run).await?;
        if let Some(ticket) = sync {
            self.poll(move |broker, _| broker.engine().is_synced(ticket).then_some(()))
                .await?;
        }
        outcome
    }
}
