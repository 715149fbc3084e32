//! The lists of users and of what they may do.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::{Item, Read, Reader, check_name};
use crate::analysis::ledger::reason;
use crate::analysis::node::named;
use crate::engine::{HashAlgorithm, PermissionSpec, UserSpec};
use crate::scenario::{DEFAULT_VHOST, quote, quote_if_needed};

impl Reader<'_> {
    pub(super) fn user(&mut self, item: &mut Item) -> Read<()> {
        let name = item.required("name")?;
        self.subject = named("user", &name, DEFAULT_VHOST);
        check_name(&name)?;
        let (hash, password, algorithm) = (
            item.text("password_hash")?,
            item.text("password")?,
            item.text("hashing_algorithm")?,
        );
        let old = self
            .user_names
            .get(&name)
            .copied()
            .flatten()
            .map(|index| &self.existing.users[index]);
        let mut user = match (old, hash, password) {
            (Some(old), None, None) => old.clone(),
            // The password that a new data folder starts with is nobody's choice.
            (Some(old), ..)
                if self.target.keep_passwords && !(old.name == "guest" && old.accepts("guest")) =>
            {
                old.clone()
            }
            (_, None, Some(password)) => {
                let salt =
                    u32::from_be_bytes(self.target.salt).wrapping_add(self.users.len() as u32);
                UserSpec::with_password(&name, &password, salt.to_be_bytes())
            }
            (_, hash, _) => hashed_user(&name, &hash.unwrap_or_default(), algorithm.as_deref())?,
        };
        user.tags = item.tags()?;
        item.all("limits")
            .iter()
            .for_each(|limits| self.limits(limits));
        self.user_names.entry(name).or_default();
        self.users.push(user);
        Ok(())
    }

    pub(super) fn permission(&mut self, item: &mut Item) -> Read<()> {
        let (vhost, user) = (self.vhost_of(item)?, item.required("user")?);
        self.subject = named("permissions of", &user, &vhost);
        if !self.user_names.contains_key(&user) {
            return Err(format!("user {} is not declared", quote_if_needed(&user)));
        }
        self.enter(&vhost)?;
        let mut pattern = |key| item.text(key).map(Option::unwrap_or_default);
        let spec = PermissionSpec {
            configure: pattern("configure")?,
            write: pattern("write")?,
            read: pattern("read")?,
            user,
            vhost,
        };
        spec.validate().map_err(reason)?;
        self.permissions.push(spec);
        Ok(())
    }

    pub(super) fn topic_permission(&mut self, item: &mut Item) -> Read<()> {
        self.subject = named(
            "topic permissions of",
            &item.required("user")?,
            &self.vhost_of(item)?,
        );
        Err("Warren has no topic permissions, so this user could use any routing key".into())
    }
}

/// A user without tags, from a hash in base64. Exports from before RabbitMQ 3.6 name no algorithm,
/// but each has a length of its own.
pub fn hashed_user(name: &str, hash: &str, algorithm: Option<&str>) -> Read<UserSpec> {
    let password_hash = STANDARD
        .decode(hash.trim())
        .map_err(|_| "its \"password_hash\" is not base64")?;
    let named = algorithm.map(|word| {
        HashAlgorithm::from_name(word)
            .ok_or_else(|| format!("the hashing algorithm {} is not supported", quote(word)))
    });
    let algorithm = match (named.transpose()?, password_hash.len()) {
        (named, 0) => named.unwrap_or(HashAlgorithm::Sha256),
        (None | Some(HashAlgorithm::Md5), 20) => HashAlgorithm::Md5,
        (None | Some(HashAlgorithm::Sha256), 36) => HashAlgorithm::Sha256,
        (None | Some(HashAlgorithm::Sha512), 68) => HashAlgorithm::Sha512,
        _ => {
            return Err(
                "its \"password_hash\" has the wrong length, so no password could log in".into(),
            );
        }
    };
    Ok(UserSpec {
        name: name.into(),
        password_hash,
        algorithm,
        tags: Vec::new(),
    })
}
