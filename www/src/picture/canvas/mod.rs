//! The SVG element: it lays out the stage's scene, and answers the pointer and the keys.

mod gestures;

use std::rc::Rc;

use gloo_events::{EventListener, EventListenerOptions};
use wasm_bindgen::JsCast;
use wasm_bindgen::closure::Closure;
use web_sys::{Element, ResizeObserver};
use yew::prelude::*;

use super::camera::Camera;
use super::draw::{self, EdgeLayer, NodeLayer, Same};
use super::drawing::{Arrangement, Drawing};
use super::geometry::{Point, Rect, point};
use super::handle::{StageHandle, Subscription};
use super::ids::{Mark, NodeId, Probe, Selection};
use super::layout::EdgeKind;
use super::scene::{Edge, EdgeId, Node};
use crate::browser::{self, document, media_matches};
use crate::icons::{self, icon_button};
use gestures::Press;

const ZOOM_STEP: f32 = 1.25;
/// A picture with more nodes is drawn more simply from afar, and its flow does not stream.
const MANY_NODES: usize = 40;
const RENEWAL_FRAMES: usize = 12;
/// In a narrower canvas, on a screen that is held upright, messages go from top to bottom.
const NARROW: f32 = 560.0;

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
    Focus(FocusEvent),
    Zoom(f32),
    Fit,
}

pub struct Canvas {
    element: NodeRef,
    screen: Point,
    is_upright: bool,
    /// Absent while the camera follows the picture.
    chosen_camera: Option<Camera>,
    /// Whether it then shows all of the picture, however small that makes it.
    shows_whole: bool,
    drawing: Rc<Drawing>,
    /// What the drawing was last checked against. The stage renews its edges with each change of shape.
    checked: Option<(Same<Vec<Edge>>, usize, Arrangement)>,
    /// The nodes as they are drawn, and the one whose turn it is to be renewed.
    nodes: Rc<Vec<Rc<Node>>>,
    turn: usize,
    press: Option<Press>,
    /// A connection being made, and the picture's point that it reaches to so far.
    draft: Option<(NodeId, Option<Point>)>,
    is_still: bool,
    _frames: Subscription,
    observer: Option<(ResizeObserver, Closure<dyn Fn()>)>,
    _wheel: Option<EventListener>,
}

impl Component for Canvas {
    type Message = Input;
    type Properties = CanvasProps;

    fn create(ctx: &Context<Self>) -> Self {
        Self {
            element: NodeRef::default(),
            screen: Point::default(),
            is_upright: false,
            chosen_camera: None,
            shows_whole: false,
            drawing: Rc::default(),
            checked: None,
            nodes: Rc::default(),
            turn: 0,
            press: None,
            draft: None,
            is_still: media_matches("(prefers-reduced-motion: reduce)"),
            _frames: ctx
                .props()
                .stage
                .on_change(ctx.link().callback(|()| Input::Frame)),
            observer: None,
            _wheel: None,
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
        // What was clicked is in sight, but not what a list or a warning leads to.
        if let Some(Selection::Node(node)) = &ctx.props().selection
            && old.selection != ctx.props().selection
        {
            self.reveal(self.drawing.rect_of(node));
        }
        true
    }

    fn update(&mut self, ctx: &Context<Self>, input: Input) -> bool {
        let props = ctx.props();
        match input {
            Input::Frame => {}
            Input::Resized => {
                self.screen = self.pixels().size();
                self.is_upright =
                    self.screen.x < NARROW && media_matches("(orientation: portrait)");
            }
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
            Input::Focus(event) => self.follow_focus(props, &event),
            Input::Zoom(factor) => self.zoom(factor),
            Input::Fit => self.fit(),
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
            self._wheel = Some(on_zooming_wheel(
                &element,
                ctx.link().callback(Input::Wheel),
            ));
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
                    onkeydown={link.callback(Input::Key)} onfocusin={link.callback(Input::Focus)}>
                    if self.checked.is_some() {
                        { self.layers(props) }
                    }
                </svg>
                if let Some((from, None)) = &self.draft {
                    <p class="note info banner" role="status">{ format!("Connecting {}: Tab to the other node and press Enter.", from.label()) }</p>
                }
                <div class="canvas-tools">
                    if self.chosen_camera.is_none() && self.beginning().is_some() {
                        <small>{ "Drag to see the rest" }</small>
                    }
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
                    <NodeLayer nodes={Same(self.nodes.clone())} drawing={Same(drawing.clone())}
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
            upright: self.is_upright,
        };
        let current = Some((
            Same(scene.edges.clone()),
            scene.piles.len(),
            arrangement.clone(),
        ));
        if self.screen.x > 0.0 && current != self.checked {
            if let Some(drawing) = self.drawing.redrawn(scene, &arrangement) {
                // Another picture altogether is shown afresh, wherever the camera was.
                if !drawing.resembles(&self.drawing) {
                    (self.chosen_camera, self.shows_whole) = (None, false);
                }
                (self.drawing, self.nodes) = (Rc::new(drawing), scene.nodes.clone());
            }
            self.checked = current;
        }
        // In a flood every node changes at each look. Renewing a few a frame keeps frames even.
        let count = scene.nodes.len();
        if stage.is_flow() && stage.is_playing && count > MANY_NODES && count == self.nodes.len() {
            for _ in 0..count.div_ceil(RENEWAL_FRAMES) {
                self.turn = (self.turn + 1) % count;
                if !Rc::ptr_eq(&self.nodes[self.turn], &scene.nodes[self.turn]) {
                    Rc::make_mut(&mut self.nodes)[self.turn] = scene.nodes[self.turn].clone();
                }
            }
        } else {
            self.nodes = scene.nodes.clone();
        }
    }

    fn camera(&self) -> Camera {
        self.chosen_camera
            .or_else(|| self.beginning())
            .unwrap_or_else(|| Camera::fitting(self.drawing.layout.bounds, self.screen))
    }

    fn beginning(&self) -> Option<Camera> {
        Camera::on_beginning(self.drawing.layout.bounds, self.screen).filter(|_| !self.shows_whole)
    }

    fn fit(&mut self) {
        (self.chosen_camera, self.shows_whole) = (None, true);
    }

    fn reveal(&mut self, rect: Option<Rect>) {
        let turned = rect.and_then(|rect| self.camera().turned_to(rect, self.screen));
        self.chosen_camera = turned.or(self.chosen_camera);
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
}

/// Yew's own wheel listeners are passive, and so could not keep a pinch from zooming the whole page.
fn on_zooming_wheel(element: &Element, zoom: Callback<WheelEvent>) -> EventListener {
    let options = EventListenerOptions::enable_prevent_default();
    EventListener::new_with_options(element, "wheel", options, move |event| {
        let event: &WheelEvent = event.unchecked_ref();
        // Where the page around the picture scrolls, the wheel is for that.
        let main = document().query_selector("main").ok().flatten();
        let scrolls = browser::is_embedded()
            || main.is_some_and(|main| main.scroll_height() > main.client_height());
        // A pinch on a touchpad comes as the wheel with Ctrl.
        if event.ctrl_key() || !scrolls {
            event.prevent_default();
            zoom.emit(event.clone());
        }
    })
}

fn selected_node(props: &CanvasProps) -> Option<NodeId> {
    match &props.selection {
        Some(Selection::Node(node)) => Some(node.clone()),
        _ => None,
    }
}
