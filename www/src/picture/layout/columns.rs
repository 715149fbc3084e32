//! Puts the nodes of one vhost into columns, each node level with its neighbours where it can be.

use super::{EdgeKind, Plan};
use crate::picture::geometry::{Point, Rect, point};
use crate::picture::ids::Kind;

/// With more nodes than this, unconnected parts stand side by side instead of in one tall stack.
const ONE_STACK_LIMIT: usize = 24;
/// A longer chain of exchanges shares its last column.
const EXCHANGE_COLUMNS: usize = 6;
const PART_GAP: f32 = 110.0;

/// Writes each member's box into `rects`, from `top` down, and returns the height used.
pub(super) fn place(plan: &Plan, members: &[usize], top: f32, rects: &mut [Rect]) -> f32 {
    let mut placer = Placer {
        plan,
        rects,
        column_of: vec![None; plan.graph.nodes.len()],
    };
    let parts = if members.len() > ONE_STACK_LIMIT {
        connected_parts(plan, members)
    } else {
        vec![members.to_vec()]
    };
    let extents: Vec<Rect> = parts.iter().map(|part| placer.place_part(part)).collect();
    let area: f32 = extents
        .iter()
        .map(|e| (e.width + PART_GAP) * (e.height + PART_GAP))
        .sum();
    // The picture's part of a screen is more than twice as long as it is wide.
    let shelf_width = (area * 2.6).sqrt();
    let (mut corner, mut bottom) = (point(0.0, top), top);
    for (part, extent) in parts.iter().zip(extents) {
        if corner.x > 0.0 && corner.x + extent.width / 2.0 > shelf_width {
            corner = point(0.0, bottom + PART_GAP);
        }
        for &node in part {
            rects[node].x += corner.x - extent.x;
            rects[node].y += corner.y - extent.y;
        }
        corner.x += extent.width + PART_GAP;
        bottom = bottom.max(corner.y + extent.height);
    }
    bottom - top
}

fn connected_parts(plan: &Plan, members: &[usize]) -> Vec<Vec<usize>> {
    let mut part_of = vec![None; plan.graph.nodes.len()];
    let mut parts: Vec<Vec<usize>> = Vec::new();
    for &member in members {
        let part = part_of[member].unwrap_or_else(|| {
            let mut pending = vec![member];
            while let Some(node) = pending.pop() {
                if part_of[node].replace(parts.len()).is_none() {
                    for &edge in plan.outgoing[node].iter().chain(&plan.incoming[node]) {
                        pending.extend([plan.graph.edges[edge].from, plan.graph.edges[edge].to]);
                    }
                }
            }
            parts.push(Vec::new());
            parts.len() - 1
        });
        parts[part].push(member);
    }
    parts
}

/// Sorts by the first of each pair, keeping ties in order.
pub(super) fn sort_by_level(items: &mut [(f32, usize)]) {
    items.sort_by(|a, b| a.0.total_cmp(&b.0));
}

struct Placer<'a> {
    plan: &'a Plan,
    rects: &'a mut [Rect],
    column_of: Vec<Option<usize>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Follow {
    Sources,
    Targets,
}

impl Placer<'_> {
    fn place_part(&mut self, part: &[usize]) -> Rect {
        let columns = self.assign_columns(part);
        let mut x = 0.0;
        for column in columns.iter().filter(|column| !column.is_empty()) {
            let widest =
                |width: &dyn Fn(usize) -> f32| column.iter().map(|&n| width(n)).fold(0.0, f32::max);
            x += widest(&|node| self.plan.aprons[node].x);
            let width = widest(&|node| self.plan.graph.nodes[node].size.x);
            let mut y = -column[1..]
                .iter()
                .map(|&node| self.row_height(node))
                .sum::<f32>()
                / 2.0;
            for &node in column {
                self.rects[node] =
                    Rect::around(point(x + width / 2.0, y), self.plan.graph.nodes[node].size);
                y += self.row_height(node);
            }
            x += width + self.plan.spacing.columns;
        }
        let queues = columns.len() - 2;
        for column in &columns[1..] {
            self.align(column, Follow::Sources);
        }
        for column in columns[..=queues].iter().rev() {
            self.align(column, Follow::Targets);
        }
        self.align(&columns[queues + 1], Follow::Sources);
        let footprint =
            |&node: &usize| self.rects[node].union(self.plan.apron(node, self.rects[node]));
        part.iter()
            .map(footprint)
            .reduce(Rect::union)
            .unwrap_or_default()
    }

    /// Each column lists its nodes in the order that a message would meet them.
    fn assign_columns(&mut self, part: &[usize]) -> Vec<Vec<usize>> {
        let Plan {
            graph,
            outgoing,
            incoming,
            ..
        } = self.plan;
        let mut columns = vec![Vec::new(); EXCHANGE_COLUMNS + 3];
        let has_sources = |node: usize| !incoming[node].is_empty();
        let is_bound_to = |node: usize| {
            incoming[node]
                .iter()
                .any(|&e| graph.edges[e].kind == EdgeKind::Binding)
        };
        let starts = part
            .iter()
            .filter(|&&node| !has_sources(node) && !outgoing[node].is_empty());
        let mut waiting = std::collections::VecDeque::new();
        for &start in starts.chain(part) {
            waiting.push_back((start, 0));
            while let Some((node, depth)) = waiting.pop_front() {
                if self.column_of[node].is_some()
                    || graph.nodes[node].vhost != graph.nodes[start].vhost
                {
                    continue;
                }
                let column = match graph.nodes[node].kind {
                    Kind::Producer => 0,
                    Kind::Exchange if is_bound_to(node) => (depth + 1).clamp(2, EXCHANGE_COLUMNS),
                    Kind::Exchange => 1,
                    Kind::Queue => EXCHANGE_COLUMNS + 1,
                    Kind::Consumer => EXCHANGE_COLUMNS + 2,
                };
                self.column_of[node] = Some(column);
                columns[column].push(node);
                waiting.extend(outgoing[node].iter().map(|&edge| {
                    let edge = &graph.edges[edge];
                    (
                        edge.to,
                        if edge.kind == EdgeKind::Binding {
                            column
                        } else {
                            0
                        },
                    )
                }));
            }
        }
        columns
    }

    fn row_height(&self, node: usize) -> f32 {
        let Point { y: height, .. } = self.plan.graph.nodes[node].size;
        height.max(self.plan.aprons[node].y) + self.plan.spacing.rows
    }

    /// The mean level of a node's neighbours on one side, or its own level if it has none.
    fn wanted_level(&self, node: usize, follow: Follow) -> f32 {
        let edges = match follow {
            Follow::Sources => &self.plan.incoming[node],
            Follow::Targets => &self.plan.outgoing[node],
        };
        let (mut sum, mut count) = (0.0, 0.0);
        for edge in edges.iter().map(|&edge| &self.plan.graph.edges[edge]) {
            if self.column_of[edge.from].is_some()
                && self.column_of[edge.from] < self.column_of[edge.to]
            {
                let other = if follow == Follow::Sources {
                    edge.from
                } else {
                    edge.to
                };
                sum += self.rects[other].center().y;
                count += 1.0;
            }
        }
        if count > 0.0 {
            sum / count
        } else {
            self.rects[node].center().y
        }
    }

    /// Moves each node as near its wanted level as the others allow: nodes that would collide are
    /// pooled into a block, which sits at the mean of what they want.
    fn align(&mut self, column: &[usize], follow: Follow) {
        struct Block {
            sum_of_tops: f32,
            count: usize,
            height: f32,
        }
        let top = |block: &Block| block.sum_of_tops / block.count as f32;
        let mut order: Vec<_> = column
            .iter()
            .map(|&node| (self.wanted_level(node, follow), node))
            .collect();
        sort_by_level(&mut order);
        let mut blocks: Vec<Block> = Vec::new();
        for &(level, node) in &order {
            let height = self.row_height(node);
            let mut block = Block {
                sum_of_tops: level - height / 2.0,
                count: 1,
                height,
            };
            while let Some(above) = blocks.pop_if(|above| top(above) + above.height > top(&block)) {
                block = Block {
                    sum_of_tops: above.sum_of_tops + block.sum_of_tops
                        - above.height * block.count as f32,
                    count: above.count + block.count,
                    height: above.height + block.height,
                };
            }
            blocks.push(block);
        }
        let mut nodes = order.iter();
        for block in &blocks {
            let mut y = top(block);
            for &(_, node) in nodes.by_ref().take(block.count) {
                let height = self.row_height(node);
                self.rects[node].y = y + (height - self.rects[node].height) / 2.0;
                y += height;
            }
        }
    }
}
