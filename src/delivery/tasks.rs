//! A broker's tasks, which all end when it stops.

use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use tokio::sync::{Notify, RwLock};

use crate::client::Group;

pub(super) struct Tasks {
    group: Group,
    is_stopped: AtomicBool,
    stopped: Notify,
    /// Each task holds it for reading.
    running: Arc<RwLock<()>>,
}

impl Tasks {
    pub fn on(group: &Group) -> Arc<Self> {
        Arc::new(Self {
            group: group.clone(),
            is_stopped: AtomicBool::new(false),
            stopped: Notify::new(),
            running: Arc::default(),
        })
    }

    /// The work is dropped where it stands when the broker stops, which backs out whatever it holds.
    pub fn spawn(self: &Arc<Self>, work: impl Future<Output = ()> + Send + 'static) {
        let Ok(running) = Arc::clone(&self.running).try_read_owned() else {
            return;
        };
        let tasks = Arc::clone(self);
        self.group.spawn(async move {
            let stopped = pin!(tasks.stopped.notified());
            if !tasks.is_stopped.load(SeqCst) {
                tokio::select! {
                    biased;
                    () = stopped => {}
                    () = work => {}
                }
            }
            drop(running);
        });
    }

    pub fn stop(&self) {
        self.is_stopped.store(true, SeqCst);
        self.stopped.notify_waiters();
    }

    pub async fn ended(&self) {
        drop(self.running.write().await);
    }
}
