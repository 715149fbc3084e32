//! Where a message would go in a topology that is not running. An engine without clients routes
//! each; this only asks it, and bounds the work.

use std::cell::{Cell, OnceCell, RefCell};

use foldhash::HashMap;

use crate::analysis::ledger::{self, built_in};
use crate::analysis::node::{Node, Role};
use crate::engine::{
    Actor, Config, Definitions, Engine, ExchangeKind, ExchangeSpec, Now, Policies, QueueSettings,
    QueueSpec, Reach, Refusal, VhostSpec,
};
use crate::store::SimDisk;
use crate::wire::Table;

/// Steps, each about one binding tried, that the checks may take beyond a few for each part.
const SPARE_WORK: usize = 300_000;
const WORK_PER_PART: usize = 20;

pub struct Queue<'a> {
    pub node: Node,
    pub spec: &'a QueueSpec,
    pub settings: QueueSettings,
    /// The keys of the bindings to it.
    pub keys: Vec<&'a str>,
}

pub struct Routes<'a> {
    pub queues: Vec<Queue<'a>>,
    /// The alternate exchange of each of the definitions' exchanges.
    pub alternates: Vec<Option<String>>,
    definitions: &'a Definitions,
    /// Positions in `queues` and `definitions.exchanges`.
    positions: HashMap<Node, usize>,
    /// Many topologies raise no question for it.
    engine: OnceCell<RefCell<Engine>>,
    work_left: Cell<usize>,
}

impl<'a> Routes<'a> {
    pub fn new(definitions: &'a Definitions) -> Self {
        let parts = definitions.queues.len() + definitions.bindings.len();
        let mut routes = Self {
            queues: Vec::new(),
            alternates: Vec::new(),
            definitions,
            positions: HashMap::default(),
            engine: OnceCell::new(),
            work_left: Cell::new(SPARE_WORK + WORK_PER_PART * parts),
        };
        let mut specs: HashMap<&str, Vec<_>> = HashMap::default();
        for it in &definitions.policies {
            specs.entry(&it.vhost).or_default().push(it.clone());
        }
        let policies: HashMap<_, _> = specs
            .into_iter()
            .map(|(vhost, specs)| (vhost, (specs.len(), Policies::new(specs))))
            .collect();
        let affordable = |routes: &Self, vhost: &str| {
            let (count, policies) = policies.get(vhost)?;
            routes.spend(*count).then_some(policies)
        };
        for (index, spec) in definitions.exchanges.iter().enumerate() {
            let policy = affordable(&routes, &spec.vhost).and_then(|all| all.for_exchange(spec));
            routes.alternates.push(spec.alternate(policy));
            routes
                .positions
                .insert(Node::new(Role::Exchange, &spec.vhost, &spec.name), index);
        }
        for (index, spec) in definitions.queues.iter().enumerate() {
            let node = Node::new(Role::Queue, &spec.vhost, &spec.name);
            let policy = affordable(&routes, &spec.vhost).and_then(|all| all.for_queue(spec));
            routes.positions.insert(node.clone(), index);
            routes.queues.push(Queue {
                node,
                spec,
                settings: spec.settings(policy),
                keys: Vec::new(),
            });
        }
        for binding in &definitions.bindings {
            let to = ledger::destination(binding);
            if let Some(&index) = routes.positions.get(&to).filter(|_| to.role == Role::Queue) {
                routes.queues[index].keys.push(&binding.routing_key);
            }
        }
        routes
    }

    /// The type of an exchange, if it exists.
    pub fn kind(&self, exchange: &Node) -> Option<ExchangeKind> {
        let declared = self
            .positions
            .get(exchange)
            .map(|&index| self.definitions.exchanges[index].kind);
        declared.or(built_in(&exchange.name))
    }

    /// Whether this much more work may be done. After one refusal there is none left.
    pub fn spend(&self, work: usize) -> bool {
        self.work_left
            .set(self.work_left.get().saturating_sub(work));
        !self.is_exhausted()
    }

    pub fn is_exhausted(&self) -> bool {
        self.work_left.get() == 0
    }

    /// The positions in `queues` that a message reaches.
    pub fn route(&self, vhost: &str, exchange: &str, key: &str, headers: &Table) -> Vec<usize> {
        let queues = self
            .reach(vhost, exchange, key, headers)
            .unwrap_or_default()
            .queues;
        let position = |name: &str| {
            self.positions
                .get(&Node::new(Role::Queue, vhost, name))
                .copied()
        };
        queues.iter().filter_map(|name| position(name)).collect()
    }

    /// Whether this key reaches no queue, whatever the message's headers.
    pub fn leads_nowhere(&self, vhost: &str, exchange: &str, key: &str) -> bool {
        self.reach(vhost, exchange, key, &Table::default())
            .is_some_and(|it| it.queues.is_empty() && !it.hops.contains(&ExchangeKind::Headers))
    }

    /// `None` once there is no work left.
    fn reach(&self, vhost: &str, exchange: &str, key: &str, headers: &Table) -> Option<Reach> {
        self.spend(1).then(|| {
            let engine = self.engine.get_or_init(|| self.skeleton().into());
            let reach = engine.borrow_mut().reach(vhost, exchange, key, headers);
            self.spend(reach.hops.len() + reach.queues.len());
            reach
        })
    }

    /// An engine with no more of the topology than routing needs: no policy to match again, and
    /// nothing to store. What it refuses, such as a binding with a missing end, routes nothing.
    fn skeleton(&self) -> Engine {
        let now = Now {
            monotonic: 0,
            wall: 0,
        };
        let mut engine = Engine::open(Config::default(), now, &mut SimDisk::default())
            .expect("an empty disk has no damage");
        for (spec, alternate) in self.definitions.exchanges.iter().zip(&self.alternates) {
            let arguments = alternate
                .as_deref()
                .map(|name| ("alternate-exchange", name.into()));
            let bare = ExchangeSpec {
                durable: false,
                arguments: arguments.into_iter().collect(),
                ..spec.clone()
            };
            enter(&mut engine, &spec.vhost)
                .and_then(|actor| engine.declare_exchange(&actor, bare))
                .ok();
        }
        for spec in &self.definitions.queues {
            let bare = QueueSpec {
                name: spec.name.clone(),
                ..QueueSpec::default()
            };
            enter(&mut engine, &spec.vhost)
                .and_then(|actor| engine.declare_queue(&actor, bare))
                .ok();
        }
        for spec in &self.definitions.bindings {
            enter(&mut engine, &spec.vhost)
                .and_then(|actor| engine.bind(&actor, spec.clone()))
                .ok();
        }
        engine
    }
}

/// The operator of a vhost, which is made if it is new.
fn enter(engine: &mut Engine, vhost: &str) -> Result<Actor, Refusal> {
    engine.operator(vhost).or_else(|_| {
        engine.put_vhost(VhostSpec {
            name: vhost.into(),
            ..VhostSpec::default()
        })?;
        engine.operator(vhost)
    })
}
