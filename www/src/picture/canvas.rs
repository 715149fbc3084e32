//! The SVG element: it lays out the stage's scene, and answers the pointer and the keys.

use std::rc::Rc;

use wasm_bindgen::JsCast;
use wasm_bindgen::closure::Closure;
use web_sys::{Element, ResizeObserver};
use yew::prelude::*;

use super::camera::Camera;
use super::draw::{self, EdgeLayer, NodeLayer, Same};
use super::drawing::{Arrangement, Drawing};
use super::geometry::{Point, Rect, point};
use super::handle::{StageHandle, Subscription};
use super::ids::{Kind, Mark, NodeId, Probe, Selection};
use super::layout::EdgeKind;
use super::scene::{Edge, EdgeId};
use crate::browser::{self, document, media_matches};
use crate::icons::{self, icon_button};

/// A press that moves fewer pixels than this is a click.
const CLICK_SLOP: f32 = 5.0;
const ZOOM_STEP: f32 = 1.25;
const KEY_STEP: f32 = 24.0;
/// A picture with more nodes is drawn more simply from afar, and its flow does not stream.
const MANY_NODES: usize = 40;

#[derive(PartialEq, Properties)]
pub struct CanvasProps {
    pub stage: StageHandle,
    pub selection: Option<Selection>,
    pub on_select: Callback<Option<Selection>>,
    pub on_connect: Option<Callback<(NodeId, NodeId)>>,
    /// Whether a selected client opens to show its channels.
    pub opens_clients: bool,
    pub marks: Vec<Mark>,
    pub probe: Option<Probe>,
}

pub enum Input {
    Frame,
    Resized,
    Down(PointerEvent),
    Move(PointerEvent),
    Up(PointerEvent),
    Cancel,
    Wheel(WheelEvent),
    Key(KeyboardEvent),
    Zoom(f32),
    Fit,
}

/// What an element stands for, read from its `data-target`.
#[derive(Clone, PartialEq)]
enum Target {
    Thing(Selection),
    Handle(NodeId),
    Background,
}

struct Press {
    target: Target,
    /// Each finger, and the pixel it is at.
    pointers: Vec<(i32, Point)>,
    is_drag: bool,
}

pub struct Canvas {
    element: NodeRef,
    screen: Point,
    /// Absent while the camera follows the picture.
    chosen_camera: Option<Camera>,
    drawing: Rc<Drawing>,
    /// What the drawing was last checked against. The stage renews its edges with each change of shape.
    checked: Option<(Same<Vec<Edge>>, usize, Arrangement)>,
    press: Option<Press>,
    /// A connection being made, and the picture's point that it reaches to so far.
    draft: Option<(NodeId, Option<Point>)>,
    is_still: bool,
    _frames: Subscription,
    observer: Option<(ResizeObserver, Closure<dyn Fn()>)>,
}

impl Component for Canvas {
    type Message = Input;
    type Properties = CanvasProps;

    fn create(ctx: &Context<Self>) -> Self {
        Self {
            element: NodeRef::default(),
            screen: Point::default(),
            chosen_camera: None,
            drawing: Rc::default(),
            checked: None,
            press: None,
            draft: None,
            is_still: media_matches("(prefers-reduced-motion: reduce)"),
            _frames: ctx
                .props()
                .stage
                .on_change(ctx.link().callback(|()| Input::Frame)),
            observer: None,
        }
    }

    fn changed(&mut self, ctx: &Context<Self>, old: &CanvasProps) -> bool {
        if old.stage != ctx.props().stage {
            self._frames = ctx
                .props()
                .stage
                .on_change(ctx.link().callback(|()| Input::Frame));
        }
        self.redraw(ctx.props());
        true
    }

    fn update(&mut self, ctx: &Context<Self>, input: Input) -> bool {
        let props = ctx.props();
        match input {
            Input::Frame => {}
            Input::Resized => self.screen = self.pixels().size(),
            Input::Down(event) => self.press(props, &event),
            Input::Move(event) if self.press.is_some() => self.drag(props, &event),
            Input::Move(_) => return false,
            Input::Up(event) => self.release(props, &event),
            Input::Cancel => (self.press, self.draft) = (None, None),
            Input::Wheel(event) => {
                let (at, lines) = (
                    self.pixel_of(&event),
                    event.delta_y().clamp(-60.0, 60.0) as f32,
                );
                self.move_camera(at, at, 1.0 - lines / 400.0);
            }
            Input::Key(event) => self.key(props, &event),
            Input::Zoom(factor) => self.zoom(factor),
            Input::Fit => self.chosen_camera = None,
        }
        self.redraw(props);
        true
    }

    fn rendered(&mut self, ctx: &Context<Self>, is_first: bool) {
        if let Some(element) = self.element.cast::<Element>().filter(|_| is_first) {
            let link = ctx.link().clone();
            let resized = Closure::<dyn Fn()>::new(move || link.send_message(Input::Resized));
            if let Ok(observer) = ResizeObserver::new(resized.as_ref().unchecked_ref()) {
                observer.observe(&element);
                self.observer = Some((observer, resized));
            }
            ctx.link().send_message(Input::Resized);
        }
    }

    fn destroy(&mut self, _: &Context<Self>) {
        if let Some((observer, _)) = &self.observer {
            observer.disconnect();
        }
    }

    fn view(&self, ctx: &Context<Self>) -> Html {
        let (props, link) = (ctx.props(), ctx.link());
        let stage = props.stage.borrow();
        let bounds = self.drawing.layout.bounds.grown(24.0);
        let class = classes!(
            "picture",
            stage.scene().is_down.then_some("down"),
            (stage.is_playing && stage.scene().nodes.len() <= MANY_NODES).then_some("streaming"),
        );
        let onwheel = link.batch_callback(|event: WheelEvent| {
            // Where the page around the picture scrolls, the wheel is for that.
            let main = document().query_selector("main").ok().flatten();
            let scrolls = browser::is_embedded()
                || main.is_some_and(|main| main.scroll_height() > main.client_height());
            (!scrolls).then_some(Input::Wheel(event))
        });
        let save = Callback::from(|_| {
            if let Some(svg) = super::svg::export() {
                browser::download("warren.svg", "image/svg+xml", &svg);
            }
        });
        html! {
            <div class="canvas" ref={self.element.clone()}>
                <svg {class} role="group" tabindex="0" data-bounds={format!("{} {}", bounds.corner(), bounds.size())}
                    aria-label="The broker. Arrow keys pan or move a node, plus and minus zoom, 0 fits, and C starts a connection."
                    onpointerdown={link.callback(Input::Down)} onpointermove={link.callback(Input::Move)}
                    onpointerup={link.callback(Input::Up)} onpointercancel={link.callback(|_| Input::Cancel)}
                    onkeydown={link.callback(Input::Key)} {onwheel}>
                    if self.checked.is_some() {
                        { self.layers(props) }
                    }
                </svg>
                if let Some((from, None)) = &self.draft {
                    <p class="note info banner" role="status">{ format!("Connecting {}: Tab to the other node and press Enter.", from.label()) }</p>
                }
                <div class="canvas-tools">
                    { icon_button(icons::MINUS, "Zoom out", link.callback(|_| Input::Zoom(1.0 / ZOOM_STEP))) }
                    { icon_button(icons::PLUS, "Zoom in", link.callback(|_| Input::Zoom(ZOOM_STEP))) }
                    { icon_button(icons::FIT, "Fit the picture", link.callback(|_| Input::Fit)) }
                    { icon_button(icons::DOWNLOAD, "Save the picture as SVG", save) }
                </div>
            </div>
        }
    }
}

impl Canvas {
    fn layers(&self, props: &CanvasProps) -> Html {
        let (stage, drawing, camera) = (props.stage.borrow(), &self.drawing, self.camera());
        let scene = stage.scene();
        let selected_edge = match &props.selection {
            Some(Selection::Binding {
                from, to, index, ..
            }) => Some(EdgeId {
                from: from.clone(),
                to: to.clone(),
                kind: EdgeKind::Binding,
                index: *index,
            }),
            _ => None,
        };
        let draft = self
            .draft
            .as_ref()
            .and_then(|(from, to)| Some((drawing.rect_of(from)?.center(), (*to)?)));
        html! {
            <g transform={camera.transform()}>
                <g>
                    <EdgeLayer drawing={Same(drawing.clone())} verdicts={stage.verdicts(props.probe.as_ref())}
                        flows={stage.flows().to_vec()} selected={selected_edge} />
                </g>
                <g>{ draft.map(|(from, to)| draw::path("draft", format!("M{from}L{to}"))) }</g>
                <g>{ draw::dots(stage.flights(), drawing, stage.beat_ms(), self.is_still) }</g>
                <g>
                    <NodeLayer nodes={Same(scene.nodes.clone())} drawing={Same(drawing.clone())}
                        now_ms={if scene.nodes.iter().any(|node| node.follows_clock()) { stage.now_ms() } else { 0 }}
                        selected={selected_node(props)} marks={props.marks.clone()} has_handles={props.on_connect.is_some()}
                        detailed={camera.scale > 0.45 || scene.nodes.len() <= MANY_NODES} />
                </g>
                if !scene.nodes.is_empty() {
                    { draw::heap(&scene.piles, drawing.layout.heap, props.selection == Some(Selection::Heap)) }
                }
                <g>{ draw::tags(stage.flights(), drawing, stage.beat_ms(), self.is_still) }</g>
            </g>
        }
    }

    fn redraw(&mut self, props: &CanvasProps) {
        let stage = props.stage.borrow();
        let scene = stage.scene();
        let arrangement = Arrangement {
            pins: stage.pins.clone(),
            selected: selected_node(props).filter(|_| props.opens_clients),
            upright: self.screen.x < 560.0 && self.screen.y > self.screen.x * 0.8,
        };
        let current = Some((
            Same(scene.edges.clone()),
            scene.piles.len(),
            arrangement.clone(),
        ));
        if self.screen.x > 0.0 && current != self.checked {
            if let Some(drawing) = self.drawing.redrawn(scene, &arrangement) {
                // Another picture altogether is shown whole, wherever the camera was.
                if !drawing.resembles(&self.drawing) {
                    self.chosen_camera = None;
                }
                self.drawing = Rc::new(drawing);
            }
            self.checked = current;
        }
    }

    fn camera(&self) -> Camera {
        self.chosen_camera
            .unwrap_or_else(|| Camera::fitting(self.drawing.layout.bounds, self.screen))
    }

    fn move_camera(&mut self, from: Point, to: Point, factor: f32) {
        self.chosen_camera = Some(self.camera().moved(from, to, factor));
    }

    fn zoom(&mut self, factor: f32) {
        let middle = Point::default().toward(self.screen, 0.5);
        self.move_camera(middle, middle, factor);
    }

    fn pixels(&self) -> Rect {
        let place = self
            .element
            .cast::<Element>()
            .map(|element| element.get_bounding_client_rect());
        place.map_or_else(Rect::default, |place| {
            Rect::new(
                point(place.x() as f32, place.y() as f32),
                point(place.width() as f32, place.height() as f32),
            )
        })
    }

    fn pixel_of(&self, event: &MouseEvent) -> Point {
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

    fn press(&mut self, props: &CanvasProps, event: &PointerEvent) {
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

    fn drag(&mut self, props: &CanvasProps, event: &PointerEvent) {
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

    fn release(&mut self, props: &CanvasProps, event: &PointerEvent) {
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

    fn key(&mut self, props: &CanvasProps, event: &KeyboardEvent) {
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
            "0" => self.chosen_camera = None,
            "c" | "C" if props.on_connect.is_some() => {
                self.draft = node
                    .filter(|node| node.kind != Kind::Consumer)
                    .map(|node| (node, None));
            }
            "Escape" => self.draft = None,
            "Enter" | " " if target != Target::Background => self.choose(props, target),
            _ => return,
        }
        event.prevent_default();
    }
}

fn selected_node(props: &CanvasProps) -> Option<NodeId> {
    match &props.selection {
        Some(Selection::Node(node)) => Some(node.clone()),
        _ => None,
    }
}
