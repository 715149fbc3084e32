//! Exporting and importing definitions, a slice at a time.

use axum::body::Body;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use foldhash::HashSet;
use serde_json::json;

use super::vhosts::makers_grant;
use super::{Answer, Api, Ask, Error, Login, done};
use crate::analysis::definitions::{self, Finding, Target};
use crate::engine::{BindingFilter, BindingSpec, Definitions, DestinationKind, Engine};
use crate::server::preload::explain;

/// Clients go on meanwhile. So what refers to a thing is listed before it, and dropped if it has gone.
async fn declared(ask: &Ask, mut bindings: Vec<BindingSpec>) -> Result<Definitions, Error> {
    let mut queues = ask.api.queues(&Login::OPERATOR, ask.vhost()).await?;
    let mut exchanges = ask.api.exchanges(&Login::OPERATOR, ask.vhost()).await?;
    let accounts = ask.accounts().await?;
    let vhosts: HashSet<_> = accounts.vhosts.iter().map(|it| &it.name).collect();
    queues.retain(|it| vhosts.contains(&it.spec.vhost));
    exchanges.retain(|it| vhosts.contains(&it.spec.vhost));
    let queue_ends = queues
        .iter()
        .map(|it| (DestinationKind::Queue, &it.spec.vhost, &it.spec.name));
    let ends: HashSet<_> = exchanges
        .iter()
        .map(|it| (DestinationKind::Exchange, &it.spec.vhost, &it.spec.name))
        .chain(queue_ends)
        .collect();
    bindings.retain(|it| {
        ends.contains(&(DestinationKind::Exchange, &it.vhost, &it.source))
            && ends.contains(&(it.destination_kind, &it.vhost, &it.destination))
    });
    let exchanges = exchanges.into_iter().map(|it| it.spec);
    Ok(Definitions {
        queues: queues.into_iter().map(|it| it.spec).collect(),
        exchanges: exchanges.filter(|it| !it.is_built_in()).collect(),
        bindings,
        ..accounts
    })
}

/// Keeps the other requests going during work on a large file.
async fn aside<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Error> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(Error::unavailable)
}

pub(super) async fn export(ask: Ask) -> Answer {
    let vhost = ask.vhost().map(String::from);
    let filter = BindingFilter {
        vhost: vhost.clone(),
        ..BindingFilter::default()
    };
    let mut all = declared(&ask, ask.api.bindings(&Login::OPERATOR, filter).await?).await?;
    // Or else a queue would take the default type of the vhost that it is imported into.
    for queue in &mut all.queues {
        queue
            .arguments
            .set("x-queue-type", queue.queue_type().name());
    }
    let text = aside(move || definitions::write(&all, vhost.as_deref())).await?;
    Ok(([(header::CONTENT_TYPE, "application/json")], text).into_response())
}

pub(super) async fn import(ask: Ask, body: Body) -> Answer {
    let (body, _turn) = ask.api.read_large(body).await?;
    let text = String::from_utf8(body.into())
        .map_err(|_| "the definitions are not UTF-8 text".to_owned())?;
    // In a task of its own, so that a client that hangs up does not leave half an import.
    let import = tokio::spawn(check_and_apply(ask.clone(), text));
    let findings = import.await.map_err(Error::unavailable)??;
    if ask.flag("skip-unsupported") || ask.flag("report") {
        let lines: Vec<_> = findings.iter().map(Finding::to_string).collect();
        return ask.show(json!({ "not_imported": lines }));
    }
    done()
}

async fn check_and_apply(ask: Ask, text: String) -> Result<Vec<Finding>, Error> {
    let api = ask.api.clone();
    let _alone = api.importing.lock().await;
    let existing = declared(&ask, Vec::new()).await?;
    let salt = api.call(|engine| Ok(engine.random())).await?;
    let check = move || {
        let target = Target {
            existing: Some(&existing),
            vhost: ask.vhost(),
            keep_passwords: false,
            salt,
        };
        let mut report = definitions::read(&text, &target).accept(ask.flag("skip-unsupported"))?;
        let Definitions {
            vhosts,
            permissions,
            ..
        } = &mut report.definitions;
        let old: HashSet<_> = existing.vhosts.iter().map(|it| &it.name).collect();
        let new = vhosts.iter().filter(|it| !old.contains(&it.name));
        // In front, so that what the file says of this user wins.
        permissions.splice(..0, new.filter_map(|it| makers_grant(&ask.login, &it.name)));
        Ok(report)
    };
    let report = aside(check).await?.map_err(|refused| explain(&refused))?;
    apply(&api, report.definitions).await?;
    for finding in &report.findings {
        tracing::warn!("not imported: {finding}");
    }
    Ok(report.findings)
}

/// The file has been checked, so only a change that a client makes meanwhile can stop it.
async fn apply(api: &Api, definitions: Definitions) -> Result<(), Error> {
    let items = definitions.into_items();
    let total = items.len();
    let mut items = items.into_iter().enumerate();
    let step = move |engine: &mut Engine, _: &mut ()| {
        let Some((done, item)) = items.next() else {
            return Ok(false);
        };
        let name = item.to_string();
        engine.define(item).map(|_| true).map_err(|refusal| {
            let reason = format!(
                "The import stopped at {name}, because a client changed the broker meanwhile: {refusal}\n\
                 The {done} of {total} definitions before it were made, and none after it. The order is \
                 vhosts, users, permissions, policies, exchanges, queues and bindings, each as in the file.\n\
                 Undo the client's change, and import the file again."
            );
            tracing::warn!("{reason:?}");
            Error::new(StatusCode::CONFLICT, "conflict", reason)
        })
    };
    api.in_slices((), step).await
}
