//! Who a client is, and what that lets it do.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use ring::digest::{SHA256, digest};
use tokio::sync::Semaphore;

use super::{Role, Users};

/// MQRC_NOT_AUTHORIZED, which only a server can give.
pub(super) const NOT_AUTHORIZED: u16 = 2035;
/// As IBM's login cookie.
pub(super) const TOKEN_LIFETIME: Duration = Duration::from_secs(120 * 60);
/// A further login ends the user's oldest.
const MAX_TOKENS_PER_USER: usize = 1000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct User {
    pub name: Arc<str>,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Right {
    /// Any user has it.
    Enter,
    Watch,
    Messages,
    Administer,
}

impl User {
    pub fn may(&self, right: Right) -> bool {
        matches!(
            (self.role, right),
            (Role::Admin, _)
                | (_, Right::Enter)
                | (Role::ReadOnly, Right::Watch)
                | (Role::Messaging, Right::Messages)
        )
    }
}

/// Secrets are kept and compared as digests, so that the time of a comparison says nothing about them.
type Digest = Vec<u8>;

pub(super) struct Gate {
    /// Without any, everyone is an administrator.
    users: Option<Arc<Users>>,
    /// Each hash takes 19 MiB and tens of milliseconds, so wrong passwords queue here and leave the rest alone.
    hashing: Arc<Semaphore>,
    /// Each user's password once it has been verified, since HTTP clients send it with every request.
    verified: Mutex<BTreeMap<String, Digest>>,
    tokens: Mutex<BTreeMap<Digest, (User, Instant)>>,
}

impl Gate {
    pub fn new(users: Option<Users>) -> Self {
        let hashing = Arc::new(Semaphore::new(1));
        Self {
            users: users.map(Arc::new),
            hashing,
            verified: Mutex::default(),
            tokens: Mutex::default(),
        }
    }

    /// Who a client with no credentials is.
    pub fn anyone(&self) -> Option<User> {
        self.users.is_none().then(|| User {
            name: "anonymous".into(),
            role: Role::Admin,
        })
    }

    pub async fn by_password(&self, name: &str, password: &str) -> Option<User> {
        let Some(users) = &self.users else {
            return self.anyone();
        };
        let offered = digest_of(password);
        let is_known = || self.verified.lock().get(name) == Some(&offered);
        if !is_known() {
            let turn = Arc::clone(&self.hashing).acquire_owned().await.ok()?;
            let users = Arc::clone(users);
            let own_name = name.to_owned();
            let password = password.to_owned();
            let verify = move || {
                let _turn = turn;
                users.verify(&own_name, &password)
            };
            if !is_known() && !tokio::task::spawn_blocking(verify).await.ok()? {
                return None;
            }
            self.verified.lock().insert(name.to_owned(), offered);
        }
        Some(User {
            name: name.into(),
            role: users.role_of(name)?,
        })
    }

    pub fn by_token(&self, token: &str) -> Option<User> {
        let found = self.tokens.lock().get(&digest_of(token)).cloned();
        found
            .filter(|(_, issued)| issued.elapsed() < TOKEN_LIFETIME)
            .map(|(user, _)| user)
    }

    pub fn issue_token(&self, user: User) -> Result<String, getrandom::Error> {
        let mut secret = [0; 32];
        getrandom::fill(&mut secret)?;
        let token = hex::encode(secret);
        let mut tokens = self.tokens.lock();
        let own = || {
            tokens
                .values()
                .filter(|(holder, _)| *holder == user)
                .map(|&(_, issued)| issued)
        };
        let evicted = own().min().filter(|_| own().count() >= MAX_TOKENS_PER_USER);
        tokens
            .retain(|_, (_, issued)| issued.elapsed() < TOKEN_LIFETIME && Some(*issued) != evicted);
        tokens.insert(digest_of(&token), (user, Instant::now()));
        Ok(token)
    }

    pub fn revoke_token(&self, token: &str) {
        self.tokens.lock().remove(&digest_of(token));
    }
}

fn digest_of(secret: &str) -> Digest {
    digest(&SHA256, secret.as_bytes()).as_ref().to_vec()
}
