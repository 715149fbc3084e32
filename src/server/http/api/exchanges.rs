//! Exchanges.

use serde_json::{Value, json};

use super::{Answer, Ask, Error, Fields, created, deleted, exchange_named};
use crate::analysis::definitions::json::AsJson;
use crate::engine::{ExchangeKind, ExchangeSpec, ExchangeView};

fn exchange(ask: &Ask, view: &ExchangeView) -> Value {
    let spec = &view.spec;
    let mut fields = json!({
        "vhost": spec.vhost,
        "name": spec.name,
        "type": spec.kind.name(),
        "durable": spec.durable,
        "auto_delete": spec.auto_delete,
        "internal": spec.internal,
        "arguments": AsJson(&spec.arguments),
    });
    if let Some(policy) = &view.policy {
        fields["policy"] = json!(policy);
    }
    if view.published_in > 0 {
        let counts = [
            ("publish_in", view.published_in),
            ("publish_out", view.published_out),
        ];
        fields["message_stats"] = ask.api.rates.of((&spec.vhost, &spec.name), &counts).into();
    }
    fields
}

pub(super) async fn list(ask: Ask) -> Answer {
    let exchanges = ask.api.exchanges(&ask.login, ask.vhost()).await?;
    ask.list(
        exchanges,
        |it| it.spec.name.clone(),
        |it| exchange(&ask, it),
    )
}

pub(super) async fn show(ask: Ask) -> Answer {
    let view = ask.call(|ask, engine| {
        ask.must_see(engine, ask.name())?;
        let view = engine.exchange_view(ask.part("vhost"), &exchange_named(ask.name()));
        view.ok_or_else(Error::not_found)
    });
    let mut fields = exchange(&ask, &view.await?);
    (fields["incoming"], fields["outgoing"]) = (json!([]), json!([]));
    ask.show(fields)
}

pub(super) async fn put(ask: Ask, Fields(mut fields): Fields) -> Answer {
    let spec = ExchangeSpec {
        vhost: ask.part("vhost").into(),
        name: exchange_named(ask.name()),
        kind: ExchangeKind::parse(fields.text("type")?.as_deref().unwrap_or("direct"))?,
        durable: fields.flag("durable", false)?,
        auto_delete: fields.flag("auto_delete", false)?,
        internal: fields.flag("internal", false)?,
        arguments: fields.table("arguments")?,
    };
    let put = ask.call(|ask, engine| Ok(engine.declare_exchange(&ask.actor(engine)?, spec)?));
    created(put.await?)
}

pub(super) async fn delete(ask: Ask) -> Answer {
    let api = ask.api.clone();
    let delete = api.retry(move |engine| {
        let (actor, name) = (ask.actor(engine)?, exchange_named(ask.name()));
        Ok(engine.delete_exchange(&actor, &name, ask.flag("if-unused")))
    });
    deleted(delete.await?)
}
