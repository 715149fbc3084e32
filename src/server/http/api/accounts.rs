//! Users and their permissions.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::{Answer, Ask, Error, Fields, created, deleted, done};
use crate::analysis::definitions::hashed_user;
use crate::engine::{Definitions, Engine, PermissionSpec, UserSpec};
use crate::wire;

impl Ask {
    pub async fn accounts(&self) -> Result<Definitions, Error> {
        self.api.call(|engine| Ok(engine.export_accounts())).await
    }
}

pub(super) async fn whoami(ask: Ask) -> Answer {
    ask.show(
        json!({ "name": ask.login.name(), "tags": ask.login.tags(), "is_internal_user": true }),
    )
}

fn user(spec: &UserSpec) -> Value {
    json!({
        "name": spec.name,
        "password_hash": STANDARD.encode(&spec.password_hash),
        "hashing_algorithm": spec.algorithm.name(),
        "tags": spec.tags,
        "limits": {},
    })
}

pub(super) async fn list_users(ask: Ask) -> Answer {
    ask.list(ask.accounts().await?.users, |it| it.name.clone(), user)
}

pub(super) async fn list_idle_users(ask: Ask) -> Answer {
    let Definitions {
        mut users,
        permissions,
        ..
    } = ask.accounts().await?;
    let active: foldhash::HashSet<_> = permissions.iter().map(|it| &it.user).collect();
    users.retain(|it| !active.contains(&it.name));
    ask.list(users, |it| it.name.clone(), user)
}

async fn find_user(ask: &Ask) -> Result<UserSpec, Error> {
    ask.call(|ask, engine| {
        engine
            .user(ask.name())
            .cloned()
            .ok_or_else(Error::not_found)
    })
    .await
}

pub(super) async fn show_user(ask: Ask) -> Answer {
    ask.show(user(&find_user(&ask).await?))
}

/// Without a password or a hash the user is left with no password, as in RabbitMQ.
pub(super) async fn put_user(ask: Ask, Fields(mut fields): Fields) -> Answer {
    if !fields.has("tags") {
        return Err(Error::bad_request("tags_not_present"));
    }
    let (tags, algorithm) = (fields.tags()?, fields.text("hashing_algorithm")?);
    let spec = match (fields.text("password")?, fields.text("password_hash")?) {
        (Some(_), Some(_)) => {
            return Err(Error::bad_request(
                "both_password_and_password_hash_are_provided",
            ));
        }
        (Some(password), None) => {
            let salt = ask.api.call(|engine| Ok(engine.random())).await?;
            UserSpec::with_password(ask.name(), &password, salt)
        }
        (None, hash) => hashed_user(ask.name(), &hash.unwrap_or_default(), algorithm.as_deref())?,
    };
    let spec = UserSpec { tags, ..spec };
    created(ask.api.call(|engine| Ok(engine.put_user(spec)?)).await?)
}

pub(super) async fn delete_user(ask: Ask) -> Answer {
    deleted(
        ask.call(|ask, engine| Ok(engine.delete_user(ask.name())))
            .await?,
    )
}

pub(super) async fn delete_users(ask: Ask, Fields(mut fields): Fields) -> Answer {
    let Some(wire::Value::Array(names)) = fields.value("users")? else {
        return Err(Error::bad_request("\"users\" should be a list of names"));
    };
    let step = |engine: &mut Engine, names: &mut Vec<wire::Value>| {
        Ok(names
            .pop()
            .map(|name| engine.delete_user(&name.to_string()))
            .is_some())
    };
    ask.api.in_slices(names, step).await?;
    done()
}

fn permission(spec: &PermissionSpec) -> Value {
    json!(spec)
}

pub(super) async fn list_permissions(ask: Ask) -> Answer {
    let mut permissions = ask.accounts().await?.permissions;
    permissions.retain(|it| ask.covers(&it.vhost));
    ask.list(permissions, |it| it.user.clone(), permission)
}

pub(super) async fn permissions_of_user(ask: Ask) -> Answer {
    let name = find_user(&ask).await?.name;
    let mut permissions = ask.accounts().await?.permissions;
    permissions.retain(|it| it.user == name);
    ask.list(permissions, |it| it.vhost.clone(), permission)
}

pub(super) async fn show_permission(ask: Ask) -> Answer {
    let permissions = ask.accounts().await?.permissions;
    let found = permissions
        .iter()
        .find(|it| it.vhost == ask.part("place") && it.user == ask.part("user"));
    ask.show(permission(found.ok_or_else(Error::not_found)?))
}

pub(super) async fn put_permission(ask: Ask, Fields(mut fields): Fields) -> Answer {
    let spec = PermissionSpec {
        user: ask.part("user").into(),
        vhost: ask.part("place").into(),
        configure: fields.required("configure")?,
        write: fields.required("write")?,
        read: fields.required("read")?,
    };
    let put = ask.api.call(|engine| {
        if engine.user(&spec.user).is_none() || engine.operator(&spec.vhost).is_err() {
            return Err(Error::bad_request("vhost_or_user_not_found"));
        }
        Ok(engine.put_permission(spec)?)
    });
    created(put.await?)
}

pub(super) async fn delete_permission(ask: Ask) -> Answer {
    let delete =
        ask.call(|ask, engine| Ok(engine.delete_permission(ask.part("user"), ask.part("place"))));
    deleted(delete.await?)
}
