//! What each verb asks of the broker.

use std::io::{IsTerminal, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use serde_json::{Value, json};
use ureq::http::Method;

use super::client::{Call, Client, Refused};
use super::verbs::{Credentials, Verb};
use super::{Args, Outcome, cell, listings};
use crate::analysis::definitions::hashed_user;
use crate::server::control::Control;
use crate::server::preload::read_definitions;

const LOOK_AGAIN: Duration = Duration::from_millis(20);

pub(super) fn perform(args: &Args) -> anyhow::Result<Outcome> {
    let done = |text: String| Ok(Outcome::Done(text));
    if matches!(args.verb, Verb::AwaitStartup) {
        patiently(args, || {
            Client::new(args)?.at("whoami", &[]).get().map(drop)
        })?;
    }
    let (client, vhost) = (Client::new(args)?, args.vhost.as_deref().unwrap_or("/"));
    let all = |collection| client.at(collection, &[]);
    let in_vhost = |collection| client.at(collection, &[vhost]);
    let named = |collection, name: &str| client.at(collection, &[vhost, name]);
    let user = |name: &str| client.at("users", &[name]);
    let definitions = client.at("definitions", args.vhost.as_deref().as_slice());
    match &args.verb {
        Verb::Status => listings::status(&client),
        Verb::Ping | Verb::AwaitStartup => {
            all("whoami").get()?;
            done("The broker is running".into())
        }
        Verb::Stop => stop(args, &all("stop")),

        Verb::AddVhost {
            name,
            description,
            tags,
            default_queue_type,
        } => {
            let (call, mut body) = (client.at("vhosts", &[name]), json!({}));
            let given = [
                ("description", description),
                ("tags", tags),
                ("default_queue_type", default_queue_type),
            ];
            for (key, value) in given.iter().filter(|(_, value)| value.is_some()) {
                body[key] = json!(value);
            }
            call.put(&body)?;
            done(format!("Added vhost {name:?}"))
        }
        Verb::DeleteVhost { name } => {
            client.at("vhosts", &[name]).delete()?;
            done(format!("Deleted vhost {name:?}"))
        }
        Verb::ListVhosts(it) => listings::VHOSTS.show(&all("vhosts"), &it.columns),

        Verb::AddUser(it) => {
            if user(&it.name).exists()? {
                bail!(Refused(format!("user {:?} already exists", it.name)));
            }
            user(&it.name).put(&json!({ "password": it.password()?, "tags": [] }))?;
            done(format!(
                "Added user {:?}, who needs set_permissions to use a vhost",
                it.name
            ))
        }
        Verb::DeleteUser { name } => {
            user(name).delete()?;
            done(format!("Deleted user {name:?}"))
        }
        Verb::ChangePassword(it) => {
            let tags = &user(&it.name).get()?["tags"];
            user(&it.name).put(&json!({ "password": it.password()?, "tags": tags }))?;
            done(format!("Changed the password of {:?}", it.name))
        }
        Verb::ClearPassword { name } => {
            amend(&user(name), "password_hash", json!(""))?;
            done(format!("Cleared the password of {name:?}"))
        }
        Verb::AuthenticateUser(it) => {
            let found = user(&it.name).get()?;
            let (hash, algorithm) = (
                cell(&found["password_hash"]),
                found["hashing_algorithm"].as_str(),
            );
            let spec = hashed_user(&it.name, &hash, algorithm).map_err(Refused)?;
            if !spec.accepts(it.password()?) {
                bail!(Refused(format!(
                    "that is not the password of {:?}",
                    it.name
                )));
            }
            done("Success".into())
        }
        Verb::SetUserTags { name, tags } => {
            amend(&user(name), "tags", json!(tags))?;
            done(format!("Set the tags of {name:?} to [{}]", tags.join(", ")))
        }
        Verb::ListUsers => listings::USERS.show(&all("users"), &[]),

        Verb::SetPermissions(grant) => {
            user(&grant.user).get()?;
            in_vhost("policies").get()?;
            named("permissions", &grant.user).put(&json!(grant))?;
            done(format!(
                "Set the permissions of {:?} in vhost {vhost:?}",
                grant.user
            ))
        }
        Verb::SetPermissionsGlobally(grant) => {
            user(&grant.user).get()?;
            for vhost in all("vhosts").list()? {
                client
                    .at("permissions", &[name_of(&vhost), &grant.user])
                    .put(&json!(grant))?;
            }
            done(format!(
                "Set the permissions of {:?} in every vhost",
                grant.user
            ))
        }
        Verb::ClearPermissions { user: name } => {
            user(name).get()?;
            in_vhost("policies").get()?;
            if named("permissions", name).exists()? {
                named("permissions", name).delete()?;
            }
            done(format!(
                "Cleared the permissions of {name:?} in vhost {vhost:?}"
            ))
        }
        Verb::ListPermissions => {
            listings::PERMISSIONS.show(&in_vhost("vhosts").then("/permissions"), &[])
        }
        Verb::ListUserPermissions { user: name } => {
            listings::USER_PERMISSIONS.show(&user(name).then("/permissions"), &[])
        }

        Verb::SetPolicy {
            name,
            pattern,
            definition,
            priority,
            apply_to,
        } => {
            let definition: Value =
                serde_json::from_str(definition).context("the definition is not JSON")?;
            let body = json!({ "pattern": pattern, "definition": definition, "priority": priority, "apply-to": apply_to });
            named("policies", name).put(&body)?;
            done(format!("Set policy {name:?} in vhost {vhost:?}"))
        }
        Verb::ClearPolicy { name } => {
            named("policies", name).delete()?;
            done(format!("Cleared policy {name:?} in vhost {vhost:?}"))
        }
        Verb::ListPolicies => listings::POLICIES.show(&in_vhost("policies"), &[]),

        Verb::ListQueues(it) => listings::QUEUES.show(&in_vhost("queues"), &it.columns),
        Verb::ListExchanges(it) => listings::EXCHANGES.show(&in_vhost("exchanges"), &it.columns),
        Verb::ListBindings(it) => listings::BINDINGS.show(&in_vhost("bindings"), &it.columns),
        Verb::ListConsumers(it) => listings::CONSUMERS.show(&in_vhost("consumers"), &it.columns),
        Verb::ListConnections(it) => listings::CONNECTIONS.show(&all("connections"), &it.columns),
        Verb::ListChannels(it) => listings::CHANNELS.show(&all("channels"), &it.columns),
        Verb::PurgeQueue { name } => {
            named("queues", name).then("/contents").delete()?;
            done(format!("Purged queue {name:?} in vhost {vhost:?}"))
        }
        Verb::DeleteQueue {
            name,
            if_empty,
            if_unused,
        } => {
            let conditions = format!("?if-empty={if_empty}&if-unused={if_unused}");
            named("queues", name).then(&conditions).delete()?;
            done(format!("Deleted queue {name:?} in vhost {vhost:?}"))
        }
        Verb::CloseConnection { name, explanation } => {
            client
                .at("connections", &[name])
                .because(explanation)
                .delete()?;
            done(format!("Closed connection {name:?}"))
        }
        Verb::CloseAllConnections {
            explanation,
            global,
        } => {
            let listed = if *global {
                all("connections")
            } else {
                in_vhost("vhosts").then("/connections")
            };
            let mut closed = 0;
            for connection in listed.list()? {
                let call = client
                    .at("connections", &[name_of(&connection)])
                    .because(explanation);
                closed += usize::from(call.try_send(Method::DELETE, "")?.is_some());
            }
            done(format!("Connections closed: {closed}"))
        }

        Verb::ImportDefinitions {
            file,
            skip_unsupported,
        } => import(definitions, file.as_deref(), *skip_unsupported),
        Verb::ExportDefinitions { file } => export(&definitions, file),
    }
}

fn name_of(item: &Value) -> &str {
    item["name"].as_str().unwrap_or_default()
}

fn amend(call: &Call<'_>, key: &str, value: Value) -> anyhow::Result<()> {
    let mut body = call.get()?;
    body[key] = value;
    call.put(&body)
}

impl Credentials {
    fn password(&self) -> anyhow::Result<String> {
        if let Some(password) = &self.password {
            return Ok(password.clone());
        }
        let line = match std::io::stdin().is_terminal() {
            true => Some(rpassword::prompt_password("Password: ")?),
            false => std::io::stdin().lines().next().transpose()?,
        };
        line.filter(|line| !line.is_empty())
            .context("give a password, as an argument or on standard input")
    }
}

/// Tries until it succeeds, is refused, or the time is up.
fn patiently(args: &Args, attempt: impl Fn() -> anyhow::Result<()>) -> anyhow::Result<()> {
    let start = Instant::now();
    loop {
        match attempt() {
            Err(error)
                if !error.is::<Refused>() && start.elapsed().as_secs() < args.timeout.into() =>
            {
                std::thread::sleep(LOOK_AGAIN);
            }
            outcome => return outcome,
        }
    }
}

fn stop(args: &Args, call: &Call<'_>) -> anyhow::Result<Outcome> {
    match call.send(Method::POST, "") {
        // A broker that stops quickly may not get to answer.
        Err(error) if error.is::<Refused>() || args.url.is_some() => return Err(error),
        _ => patiently(args, || {
            anyhow::ensure!(
                Control::find(&args.data.path()?)?.is_none(),
                "the broker has not stopped"
            );
            Ok(())
        })?,
    }
    Ok(Outcome::Done("The broker has stopped".into()))
}

fn import(call: Call<'_>, file: Option<&Path>, skip: bool) -> anyhow::Result<Outcome> {
    let file = file
        .filter(|file| *file != "-")
        .unwrap_or(Path::new("/dev/stdin"));
    let call = call.then(&format!("?report=true&skip-unsupported={skip}"));
    let answer = call.send(Method::POST, &read_definitions(file)?)?;
    // RabbitMQ answers with nothing.
    let report: Value = serde_json::from_str(&answer).unwrap_or_default();
    for line in report["not_imported"].as_array().into_iter().flatten() {
        eprintln!("not imported: {}", cell(line));
    }
    Ok(Outcome::Done("Imported the definitions".into()))
}

fn export(call: &Call<'_>, file: &Path) -> anyhow::Result<Outcome> {
    let text = call.send(Method::GET, "")?;
    if file == "-" {
        let json = serde_json::from_str(&text)?;
        return Ok(Outcome::Report {
            text: text.trim_end().into(),
            json,
        });
    }
    // It holds password hashes.
    let mut options = std::fs::File::options();
    (options
        .write(true)
        .create(true)
        .truncate(true)
        .mode(0o600)
        .open(file))
    .and_then(|mut file| file.write_all(text.as_bytes()))
    .with_context(|| format!("cannot write {}", file.display()))?;
    Ok(Outcome::Done(format!(
        "Exported the definitions to {}",
        file.display()
    )))
}
