//! A line for each edge: a sweep where the way is clear, a detour around whatever is in it.

use super::columns::sort_by_level;
use super::detour::Detours;
use super::{EdgeKind, GraphEdge, Plan, Route};
use crate::picture::geometry::{Line, Point, Rect, point};

/// How far a line runs straight out of a node before it may turn.
const STUB: f32 = 18.0;
const BEND: f32 = 14.0;
const PORT_OFFSET: f32 = 12.0;
/// With more nodes and lines, ways round each crossing would only add to the tangle.
const MOST_AVOIDED: usize = 40;

pub(super) fn route(plan: &Plan, nodes: &[Rect]) -> Vec<Route> {
    let labels = place_labels(plan, nodes);
    let aprons = (0..nodes.len()).map(|node| plan.apron(node, nodes[node]));
    let obstacles = nodes
        .iter()
        .copied()
        .chain(aprons.filter(|apron| apron.width > 0.0));
    let legend = |edge: &GraphEdge| {
        let (start, leave) = departure(edge, nodes);
        let is_named =
            matches!(edge.kind, EdgeKind::DeadLetter | EdgeKind::Alternate) && !plan.graph.upright;
        is_named.then(|| Rect::spanning(start.shifted(10.0, 0.0), leave.shifted(86.0, 0.0)))
    };
    let mut detours = Detours::new(
        obstacles
            .chain(plan.graph.edges.iter().filter_map(legend))
            .collect(),
    );
    let mut routes = vec![Route::default(); labels.len()];
    // Those that go around come last, as they have the choice of keeping clear of the others.
    for goes_around in [false, true] {
        for (index, edge) in plan.graph.edges.iter().enumerate() {
            let label = labels[index];
            let line = match goes_around {
                _ if goes_around != plan.graph.goes_around(edge) => continue,
                true => around(edge, nodes, &mut detours),
                false => onward(plan, edge, nodes, label, &mut detours),
            };
            if nodes.len() + labels.len() <= MOST_AVOIDED {
                detours.avoid(edge.bundle(), &line);
            }
            routes[index] = Route {
                line,
                label,
                legend: legend(edge),
            };
        }
    }
    routes
}

/// Stacks the labels before each node in the order of their sources, so their lines do not cross.
fn place_labels(plan: &Plan, nodes: &[Rect]) -> Vec<Option<Rect>> {
    let mut labels = vec![None; plan.graph.edges.len()];
    for (node, incoming) in plan.incoming.iter().enumerate() {
        let level = |&edge: &usize| (nodes[plan.graph.edges[edge].from].center().y, edge);
        let mut order: Vec<_> = incoming.iter().map(level).collect();
        sort_by_level(&mut order);
        let apron = plan.apron(node, nodes[node]);
        let (x, mut y) = (apron.center().x - plan.spacing.funnel / 2.0, apron.y);
        for (_, edge) in order {
            if let Some(size) = plan.graph.edges[edge].label {
                labels[edge] = Some(Rect::around(point(x, y + size.y / 2.0), size));
                y += size.y + plan.spacing.labels;
            }
        }
    }
    labels
}

fn onward(
    plan: &Plan,
    edge: &GraphEdge,
    nodes: &[Rect],
    label: Option<Rect>,
    detours: &mut Detours,
) -> Line {
    let (start, end) = (nodes[edge.from].at(1.0, 0.5), nodes[edge.to].at(0.0, 0.5));
    let apron = plan.apron(edge.to, nodes[edge.to]);
    // An edge without a label passes beside the labels of the others.
    let level = match label {
        Some(label) => label.center().y,
        None if apron.width > 0.0 => apron.y - 8.0,
        None => end.y,
    };
    let gate = point(apron.x, level);
    let mut line = Line::starting_at(start);
    if apron.width > 0.0 {
        line.sweep_to(gate);
    } else {
        line.sweep_to(end.shifted(-10.0, 0.0));
    }
    if gate.x < start.x + STUB || detours.is_blocked(&line) {
        line = Line::starting_at(start);
        let mut corners = detours.find(
            start.shifted(STUB, 0.0),
            gate.shifted(-STUB, 0.0),
            edge.bundle(),
        );
        corners.push(gate);
        line.turn_through(&corners, BEND);
    }
    if apron.width > 0.0 {
        line.points.push(point(end.x - plan.spacing.funnel, level));
        // Lines keep a little apart, so that each has an arrowhead of its own.
        let reach = nodes[edge.to].height / 2.0 - 14.0;
        let spread = (level - end.y) * (reach / apron.height).min(0.4);
        line.sweep_to(end.shifted(-9.0, spread));
    }
    line.points.push(point(end.x, line.end().y));
    line
}

/// A point on the top or bottom of a box, where no ordinary edge ends, and one a little way out.
/// Top and bottom ports are not in line, so that routes into neighbouring boxes do not meet head on.
fn port(rect: Rect, is_below: bool, offset: f32) -> (Point, Point) {
    let (down, sign) = if is_below { (1.0, 1.0) } else { (0.0, -1.0) };
    let port = rect.at(0.5, down).shifted(sign * offset, 0.0);
    (port, port.shifted(0.0, sign * STUB))
}

fn departure(edge: &GraphEdge, nodes: &[Rect]) -> (Point, Point) {
    let (from, to) = (nodes[edge.from], nodes[edge.to]);
    port(
        from,
        to.bottom() + STUB > from.y,
        if edge.kind == EdgeKind::Alternate {
            -PORT_OFFSET
        } else {
            PORT_OFFSET
        },
    )
}

fn around(edge: &GraphEdge, nodes: &[Rect], detours: &mut Detours) -> Line {
    let (start, leave) = departure(edge, nodes);
    let is_below = leave.y > nodes[edge.to].y;
    // What a consumer publishes comes from farthest right, and has a port of its own on that side.
    let offset = match edge.kind {
        EdgeKind::Publish if is_below => 2.5 * PORT_OFFSET,
        EdgeKind::Publish => -2.5 * PORT_OFFSET,
        _ => PORT_OFFSET,
    };
    let (end, arrive) = port(nodes[edge.to], is_below, offset);
    let mut corners = detours.find(leave, arrive, edge.bundle());
    corners.push(end);
    let mut line = Line::starting_at(start);
    line.turn_through(&corners, BEND);
    line
}
