//! What the pointer and the keys do: select, drag, connect, pan and zoom.

use gloo_timers::callback::Timeout;
use web_sys::Element;
use yew::prelude::*;

use super::{Canvas, CanvasProps, ZOOM_STEP};
use crate::browser::focus;
use crate::picture::geometry::{Point, point};
use crate::picture::ids::{Kind, NodeId, Selection};

/// A press that moves fewer pixels than this is a click.
const CLICK_SLOP: f32 = 5.0;
const KEY_STEP: f32 = 24.0;

/// What an element stands for, read from its `data-target`.
#[derive(Clone, PartialEq)]
enum Target {
    Thing(Selection),
    Handle(NodeId),
    Background,
}

pub(super) struct Press {
    target: Target,
    /// Each finger, and the pixel it is at.
    pointers: Vec<(i32, Point)>,
    is_drag: bool,
}

impl Canvas {
    pub(super) fn pixel_of(&self, event: &MouseEvent) -> Point {
        let pixels = self.pixels();
        point(
            event.client_x() as f32 - pixels.x,
            event.client_y() as f32 - pixels.y,
        )
    }

    fn target_of(&self, props: &CanvasProps, event: &Event) -> Target {
        let read = || {
            let element = event
                .target_dyn_into::<Element>()?
                .closest("[data-target]")
                .ok()??;
            let name = element.get_attribute("data-target")?;
            let (letter, number) = name.split_at_checked(1)?;
            let node = || {
                Some(
                    props
                        .stage
                        .borrow()
                        .scene()
                        .nodes
                        .get(number.parse::<usize>().ok()?)?
                        .id
                        .clone(),
                )
            };
            Some(Target::Thing(match letter {
                _ if name == "heap" => Selection::Heap,
                "h" => return node().map(Target::Handle),
                "n" => Selection::Node(node()?),
                "e" => self
                    .drawing
                    .edges
                    .get(number.parse::<usize>().ok()?)?
                    .selection(),
                _ => Selection::Message(number.parse().ok()?),
            }))
        };
        read().unwrap_or(Target::Background)
    }

    pub(super) fn press(&mut self, props: &CanvasProps, event: &PointerEvent) {
        let pointer = (event.pointer_id(), self.pixel_of(event));
        match &mut self.press {
            _ if event.button() != 0 => return,
            Some(press) if !event.is_primary() => {
                press.pointers.push(pointer);
                (press.target, press.is_drag) = (Target::Background, true);
            }
            _ => {
                self.press = Some(Press {
                    target: self.target_of(props, event),
                    pointers: vec![pointer],
                    is_drag: false,
                });
            }
        }
        // The element under the pointer may be a dot, and gone in a moment.
        if let Some(svg) = self
            .element
            .cast::<Element>()
            .and_then(|canvas| canvas.first_element_child())
        {
            svg.set_pointer_capture(pointer.0).ok();
        }
    }

    pub(super) fn drag(&mut self, props: &CanvasProps, event: &PointerEvent) {
        let (to, camera) = (self.pixel_of(event), self.camera());
        let Some(press) = &mut self.press else { return };
        let Some(finger) = press
            .pointers
            .iter()
            .position(|(id, _)| *id == event.pointer_id())
        else {
            return;
        };
        let from = press.pointers[finger].1;
        if !press.is_drag && from.distance(to) < CLICK_SLOP {
            return;
        }
        (press.is_drag, press.pointers[finger].1) = (true, to);
        let other = press
            .pointers
            .get(usize::from(finger == 0))
            .map(|&(_, at)| at);
        match (press.target.clone(), other) {
            (_, Some(other)) => {
                let factor = to.distance(other).max(1.0) / from.distance(other).max(1.0);
                self.move_camera(from.toward(other, 0.5), to.toward(other, 0.5), factor);
            }
            (Target::Handle(node), _) => self.draft = Some((node, Some(camera.to_picture(to)))),
            (Target::Thing(Selection::Node(node)), _) => {
                self.move_node(
                    props,
                    node,
                    point(
                        (to.x - from.x) / camera.scale,
                        (to.y - from.y) / camera.scale,
                    ),
                );
            }
            _ => self.move_camera(from, to, 1.0),
        }
    }

    fn move_node(&mut self, props: &CanvasProps, node: NodeId, by: Point) {
        // The picture must not slide away under the node to fit its new bounds.
        self.chosen_camera = Some(self.camera());
        if let Some(rect) = self.drawing.rect_of(&node) {
            let (at, upright) = (rect.center().shifted(by.x, by.y), self.drawing.is_upright());
            props
                .stage
                .change(|stage| stage.pins.set(&node, upright, at));
        }
    }

    pub(super) fn release(&mut self, props: &CanvasProps, event: &PointerEvent) {
        let Some(mut press) = self.press.take() else {
            return;
        };
        press.pointers.retain(|(id, _)| *id != event.pointer_id());
        if !press.pointers.is_empty() {
            self.press = Some(press);
        } else if !press.is_drag {
            self.choose(props, press.target);
        } else if let Some((_, Some(end))) = self.draft {
            let under = self
                .drawing
                .layout
                .nodes
                .iter()
                .position(|rect| rect.grown(10.0).contains(end));
            let node = under.map(|index| props.stage.borrow().scene().nodes[index].id.clone());
            self.connect(props, node);
        }
    }

    fn connect(&mut self, props: &CanvasProps, to: Option<NodeId>) {
        if let (Some((from, _)), Some(to), Some(on_connect)) =
            (self.draft.take(), to, &props.on_connect)
            && from != to
        {
            on_connect.emit((from, to));
        }
    }

    fn choose(&mut self, props: &CanvasProps, target: Target) {
        let selection = match target {
            Target::Thing(selection) => Some(selection),
            Target::Handle(node) => Some(Selection::Node(node)),
            Target::Background => None,
        };
        match selection {
            Some(Selection::Node(node)) if self.draft.is_some() => self.connect(props, Some(node)),
            _ => {
                self.draft = None;
                props.on_select.emit(selection);
            }
        }
    }

    /// Keeps whatever Tab has reached in sight.
    pub(super) fn follow_focus(&mut self, props: &CanvasProps, event: &FocusEvent) {
        self.reveal(match self.target_of(props, event) {
            _ if self.press.is_some() => None,
            Target::Thing(Selection::Node(node) | Selection::Binding { to: node, .. }) => {
                self.drawing.rect_of(&node)
            }
            Target::Thing(Selection::Heap) => Some(self.drawing.layout.heap),
            _ => None,
        });
    }

    pub(super) fn key(&mut self, props: &CanvasProps, event: &KeyboardEvent) {
        let target = self.target_of(props, event);
        let node = match &target {
            Target::Thing(Selection::Node(node)) => Some(node.clone()),
            _ => None,
        };
        let mut step = |x: f32, y: f32| match node.clone() {
            Some(node) => self.move_node(props, node, point(x * KEY_STEP, y * KEY_STEP)),
            None => self.move_camera(point(x * KEY_STEP, y * KEY_STEP), Point::default(), 1.0),
        };
        match event.key().as_str() {
            _ if event.ctrl_key() || event.meta_key() || event.alt_key() => return,
            "ArrowLeft" => step(-1.0, 0.0),
            "ArrowRight" => step(1.0, 0.0),
            "ArrowUp" => step(0.0, -1.0),
            "ArrowDown" => step(0.0, 1.0),
            "+" | "=" => self.zoom(ZOOM_STEP),
            "-" => self.zoom(1.0 / ZOOM_STEP),
            "0" => self.fit(),
            "c" | "C" if props.on_connect.is_some() => {
                self.draft = node
                    .filter(|node| node.kind != Kind::Consumer)
                    .map(|node| (node, None));
            }
            "Escape" => self.draft = None,
            "Enter" | " " if target != Target::Background => {
                if self.draft.is_none() {
                    // Spares the keyboard a walk past every other node.
                    Timeout::new(0, || focus(".inspector")).forget();
                }
                self.choose(props, target);
            }
            _ => return,
        }
        event.prevent_default();
    }
}
