//! Who may log in, and what they may touch.

use md5::Md5;
use sha2::{Digest, Sha256, Sha512};
use subtle::ConstantTimeEq;

use super::ids::{ConnectionId, Name};
use super::name_pattern::NamePattern;
use super::refusal::{Refusal, Resource};
use super::spec::{Access, HashAlgorithm, PermissionSpec, UserSpec};
use super::{Engine, VhostId};
use crate::wire::ReplyCode;

/// Everybody knows this user's password, so it works only from the broker's own machine.
const LOOPBACK_USER: &str = "guest";

/// For the log. A client is told only that it was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoginFailure {
    UnknownUser,
    WrongPassword,
    NotLoopback,
}

impl std::fmt::Display for LoginFailure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::UnknownUser => "there is no such user",
            Self::WrongPassword => "the password is wrong",
            Self::NotLoopback => "guest can only connect from the broker's own machine",
        })
    }
}

fn salted_hash(algorithm: HashAlgorithm, salt: &[u8], password: &[u8]) -> Vec<u8> {
    let input = [salt, password].concat();
    let digest = match algorithm {
        HashAlgorithm::Md5 => Md5::digest(input).to_vec(),
        HashAlgorithm::Sha256 => Sha256::digest(input).to_vec(),
        HashAlgorithm::Sha512 => Sha512::digest(input).to_vec(),
    };
    [salt, &digest].concat()
}

impl UserSpec {
    /// A user without tags.
    pub fn with_password(name: &str, password: &str, salt: [u8; 4]) -> Self {
        let algorithm = HashAlgorithm::Sha256;
        let password_hash = salted_hash(algorithm, &salt, password.as_bytes());
        Self {
            name: name.into(),
            password_hash,
            algorithm,
            tags: Vec::new(),
        }
    }

    /// Whether this is the password. An empty one never is.
    pub fn accepts(&self, password: impl AsRef<[u8]>) -> bool {
        let (hash, password) = (&self.password_hash, password.as_ref());
        let matches = |salt| {
            salted_hash(self.algorithm, salt, password)
                .ct_eq(hash)
                .into()
        };
        !password.is_empty() && hash.get(..4).is_some_and(matches)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Permission {
    pub spec: PermissionSpec,
    /// In the order of [`Access::ALL`].
    patterns: [Option<NamePattern>; 3],
}

impl Permission {
    pub fn new(spec: PermissionSpec) -> Result<Self, Refusal> {
        let compile = |text: &str| {
            (!text.is_empty())
                .then(|| NamePattern::new(text))
                .transpose()
        };
        let patterns = [
            compile(&spec.configure)?,
            compile(&spec.write)?,
            compile(&spec.read)?,
        ];
        Ok(Self { spec, patterns })
    }

    fn allows(&self, access: Access, name: &str) -> bool {
        self.patterns[access as usize]
            .as_ref()
            .is_some_and(|pattern| pattern.matches(name))
    }
}

impl PermissionSpec {
    /// The user may configure, write and read anything in the vhost.
    pub fn everything(user: &str, vhost: &str) -> Self {
        let [configure, write, read] = [".*"; 3].map(String::from);
        Self {
            user: user.into(),
            vhost: vhost.into(),
            configure,
            write,
            read,
        }
    }

    /// Refuses a pattern that is not a regular expression.
    pub fn validate(&self) -> Result<(), Refusal> {
        Permission::new(self.clone()).map(drop)
    }
}

/// Who is asking, and in which vhost. It is good until that vhost is deleted.
#[derive(Clone, Debug)]
pub struct Actor {
    pub(super) vhost: VhostId,
    /// `None` is the operator, whom no permission binds.
    pub(super) user: Option<Name>,
    pub(super) connection: Option<ConnectionId>,
}

impl Engine {
    /// `loopback` says whether the client is on the broker's own machine.
    pub fn authenticate(
        &self,
        user: &str,
        password: impl AsRef<[u8]>,
        loopback: bool,
    ) -> Result<&UserSpec, LoginFailure> {
        match self.users.get(user) {
            None => Err(LoginFailure::UnknownUser),
            Some(spec) if !spec.accepts(password) => Err(LoginFailure::WrongPassword),
            Some(_) if user == LOOPBACK_USER && !loopback => Err(LoginFailure::NotLoopback),
            Some(spec) => Ok(spec),
        }
    }

    pub fn user(&self, name: &str) -> Option<&UserSpec> {
        self.users.get(name)
    }

    /// The actor whom no permission binds.
    pub fn operator(&self, vhost: &str) -> Result<Actor, Refusal> {
        match self.vhost_names.get(vhost) {
            Some(&vhost) => Ok(Actor {
                vhost,
                user: None,
                connection: None,
            }),
            None => Err(Refusal::new(
                ReplyCode::NotAllowed,
                format!("vhost {vhost} not found"),
            )),
        }
    }

    /// Refuses a user who has no permissions in the vhost.
    pub fn actor(&self, user: &str, vhost: &str) -> Result<Actor, Refusal> {
        let operator = self.operator(vhost)?;
        if !self.vhosts[operator.vhost].permissions.contains_key(user) {
            let text = format!("access to vhost '{vhost}' refused for user '{user}'");
            return Err(Refusal::new(ReplyCode::NotAllowed, text));
        }
        Ok(Actor {
            user: Some(user.into()),
            ..operator
        })
    }

    /// The default exchange's name here is `amq.default`.
    pub fn permits(&self, user: &str, vhost: &str, access: Access, name: &str) -> bool {
        let permission = self
            .vhost_names
            .get(vhost)
            .and_then(|&id| self.vhosts[id].permissions.get(user));
        permission.is_some_and(|permission| permission.allows(access, name))
    }

    pub(super) fn check_access(
        &self,
        actor: &Actor,
        access: Access,
        kind: &'static str,
        name: &str,
    ) -> Result<(), Refusal> {
        let Some(user) = &actor.user else {
            return Ok(());
        };
        let vhost = &self.vhosts[actor.vhost];
        let name = if name.is_empty() && kind == "exchange" {
            "amq.default"
        } else {
            name
        };
        if vhost
            .permissions
            .get(&**user)
            .is_some_and(|permission| permission.allows(access, name))
        {
            return Ok(());
        }
        let resource = Resource {
            kind,
            name,
            vhost: &vhost.name,
        };
        let text = format!(
            "{} access to {resource} refused for user '{user}'",
            access.name()
        );
        Err(Refusal::new(ReplyCode::AccessRefused, text))
    }
}
