//! A stage that several components share, and the animation frames that move it.

use std::cell::{Cell, Ref, RefCell};
use std::rc::{Rc, Weak};

use gloo_render::{AnimationFrame, request_animation_frame};
use gloo_timers::callback::Timeout;
use yew::prelude::*;

use super::stage::Stage;

/// After a longer gap, such as a hidden tab, the picture goes on from where it was.
const LONGEST_FRAME_MS: f64 = 100.0;

/// Keeps a listener listening until it is dropped.
pub struct Subscription<T = ()>(Rc<Callback<T>>);

pub struct Listeners<T = ()>(RefCell<Vec<Weak<Callback<T>>>>);

impl<T> Default for Listeners<T> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<T: Clone> Listeners<T> {
    pub fn add(&self, listener: Callback<T>) -> Subscription<T> {
        let subscription = Subscription(Rc::new(listener));
        self.0.borrow_mut().push(Rc::downgrade(&subscription.0));
        subscription
    }

    pub fn is_empty(&self) -> bool {
        self.0
            .borrow()
            .iter()
            .all(|listener| listener.strong_count() == 0)
    }

    pub fn tell(&self, news: &T) {
        self.0
            .borrow_mut()
            .retain(|listener| listener.strong_count() > 0);
        // A listener may render a component that adds another.
        let listeners = self.0.borrow().clone();
        for listener in listeners.iter().filter_map(Weak::upgrade) {
            listener.emit(news.clone());
        }
    }
}

#[derive(Clone, Default)]
pub struct StageHandle(Rc<(RefCell<Stage>, Listeners)>);

impl PartialEq for StageHandle {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl AsRef<Self> for StageHandle {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl StageHandle {
    pub fn borrow(&self) -> Ref<'_, Stage> {
        self.0.0.borrow()
    }

    /// Changes the stage, and then tells whatever draws it.
    pub fn change<R>(&self, change: impl FnOnce(&mut Stage) -> R) -> R {
        let result = change(&mut self.0.0.borrow_mut());
        self.0.1.tell(&());
        result
    }

    /// Moves the clock after what is fed from a real broker, a moment behind, until dropped.
    pub fn follow_broker(&self) -> Rc<FrameLoop> {
        let stage = self.clone();
        FrameLoop::start(move |elapsed_ms| {
            stage.change(|stage| stage.follow(elapsed_ms.round() as u64))
        })
    }

    pub fn on_change(&self, listener: Callback<()>) -> Subscription {
        self.0.1.add(listener)
    }
}

/// Renders the calling component again when the stage has changed: while it plays, at most once in `every_ms`.
#[hook]
pub fn use_frames<S: AsRef<StageHandle>>(stage: &S, every_ms: u32) {
    let update = use_force_update();
    use_effect_with(stage.as_ref().clone(), move |stage| {
        let is_due = Rc::new(Cell::new(false));
        let timer = Cell::new(None);
        let watched = stage.clone();
        let subscription = stage.on_change(Callback::from(move |()| {
            if !watched.borrow().is_playing {
                update.force_update();
            } else if !is_due.replace(true) {
                let (is_due, update) = (is_due.clone(), update.clone());
                timer.set(Some(Timeout::new(every_ms, move || {
                    is_due.set(false);
                    update.force_update();
                })));
            }
        }));
        move || drop(subscription)
    });
}

/// Calls a function on every animation frame, with the milliseconds since the last, until dropped.
pub struct FrameLoop {
    step: Box<dyn Fn(f64)>,
    last: Cell<Option<f64>>,
    request: Cell<Option<AnimationFrame>>,
}

impl FrameLoop {
    pub fn start(step: impl Fn(f64) + 'static) -> Rc<Self> {
        let frames = Rc::new(Self {
            step: Box::new(step),
            last: Cell::default(),
            request: Cell::default(),
        });
        frames.request();
        frames
    }

    fn request(self: &Rc<Self>) {
        let frames = Rc::downgrade(self);
        self.request.set(Some(request_animation_frame(move |time| {
            if let Some(frames) = frames.upgrade() {
                let last = frames.last.replace(Some(time)).unwrap_or(time);
                frames.request();
                (frames.step)((time - last).min(LONGEST_FRAME_MS));
            }
        })));
    }
}
