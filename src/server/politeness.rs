//! Whether the log's thread, when it wakes, pushes the broker's thread off their processor.
//!
//! If the disk's interrupt came to another processor, that takes a second interrupt, which costs a
//! virtual machine some 20 µs, twice in each sync. A broker that is only polling gives way sooner.

#[derive(Default)]
pub(super) struct Politeness(bool);

impl Politeness {
    /// For the calling thread.
    pub fn set(&mut self, polite: bool) {
        if std::mem::replace(&mut self.0, polite) != polite {
            #[cfg(all(target_os = "linux", target_env = "gnu"))]
            match polite {
                true => change_policy(libc::SCHED_OTHER, libc::SCHED_BATCH),
                false => change_policy(libc::SCHED_BATCH, libc::SCHED_OTHER),
            }
        }
    }
}

/// Any other policy was the operator's choice. A refusal only leaves syncs as quick as they were.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(
    unsafe_code,
    reason = "neither std nor rustix can set a thread's policy"
)]
fn change_policy(from: libc::c_int, to: libc::c_int) {
    // SAFETY: both act on the calling thread alone, and the pointer is read only during the call.
    unsafe {
        if libc::sched_getscheduler(0) == from {
            libc::sched_setscheduler(0, to, &libc::sched_param { sched_priority: 0 });
        }
    }
}
