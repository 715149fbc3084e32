//! Where nodes were dragged to. A scenario keeps these places in its `place` lines.

use std::collections::BTreeMap;
use std::rc::Rc;

use warren::scenario::{Action, Scenario, Statement};

use super::geometry::{Point, point};
use super::ids::{Kind, NodeId};

/// No node of a stranger's scenario lies farther out.
const REACH: f32 = 100_000.0;

/// The upright picture of a phone has places of its own, which are not kept.
#[derive(Clone, Debug, Default)]
pub struct Pins([Rc<BTreeMap<NodeId, Point>>; 2]);

/// Each frame asks whether they have changed, and mostly they are the very same.
impl PartialEq for Pins {
    fn eq(&self, other: &Self) -> bool {
        let mut pairs = self.0.iter().zip(&other.0);
        pairs.all(|(ours, theirs)| Rc::ptr_eq(ours, theirs) || ours == theirs)
    }
}

impl Pins {
    pub fn get(&self, node: &NodeId, upright: bool) -> Option<Point> {
        self.0[usize::from(upright)].get(node).copied()
    }

    pub fn set(&mut self, node: &NodeId, upright: bool, at: Point) {
        Rc::make_mut(&mut self.0[usize::from(upright)]).insert(node.clone(), at);
    }

    /// The places that `scenario` gives; a later line overrules an earlier.
    pub fn of(scenario: &Scenario) -> Self {
        let mut pins = Self::default();
        for statement in &scenario.statements {
            if let Action::Place { kind, name, x, y } = &statement.action
                && let Some(kind) = Kind::ALL.into_iter().find(|known| known.word() == kind)
            {
                let at = point(
                    (*x as f32).clamp(-REACH, REACH),
                    (*y as f32).clamp(-REACH, REACH),
                );
                pins.set(&NodeId::new(kind, &statement.vhost, name), false, at);
            }
        }
        pins
    }

    /// Takes on each place in which `new` differs from `old`.
    pub fn follow(&mut self, old: &Self, new: &Self) {
        Rc::make_mut(&mut self.0[0])
            .retain(|node, _| old.get(node, false).is_none() || new.get(node, false).is_some());
        for (node, at) in new.changed_from(old) {
            self.set(node, false, *at);
        }
    }

    fn changed_from<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = (&'a NodeId, &'a Point)> {
        self.0[0]
            .iter()
            .filter(|(node, at)| other.get(node, false) != Some(**at))
    }

    /// A `place` line for each node that is not where `written` has it.
    pub fn statements(&self, written: &Self) -> Vec<Statement> {
        let statement = |(node, at): (&NodeId, &Point)| Statement {
            vhost: node.vhost.to_string(),
            ..Statement::new(Action::Place {
                kind: node.kind.word().to_owned(),
                name: node.name.to_string(),
                x: at.x as i32,
                y: at.y as i32,
            })
        };
        self.changed_from(written).map(statement).collect()
    }
}
