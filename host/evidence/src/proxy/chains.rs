//! Follows a virtual address through chains of rules to its backends, as iptables and nftables both need.
//!
//! Only what the address can reach counts: kube-proxy leaves unused chains behind for a while.

use std::net::SocketAddr;

use foldhash::{HashMap, HashSet};
use podsane_objects::text::failure::Failure;

use super::services::{Backend, ProxyService, ProxyServices, VirtualAddress};

/// A Service's addresses share its chains, so a small file could stand for very many backends. These keep the cost linear.
const VISITS_PER_RULE: usize = 8;
const FREE_VISITS: usize = 500_000;

pub enum Action {
    Jump(Box<str>),
    Backend(SocketAddr),
    /// It translates the address in a way that is not understood. This holds the line, if there is one.
    Unreadable(Option<u64>),
}

pub struct Chains {
    actions: HashMap<Box<str>, Vec<Action>>,
    /// Each virtual address is listed with the chain that it leads to.
    entries: Vec<(VirtualAddress, ProxyService, Box<str>)>,
    visits_left: usize,
}

impl Default for Chains {
    fn default() -> Self {
        Self {
            actions: HashMap::default(),
            entries: Vec::new(),
            visits_left: FREE_VISITS,
        }
    }
}

impl Chains {
    pub fn append(&mut self, chain: &str, action: Action) {
        self.visits_left = self.visits_left.saturating_add(VISITS_PER_RULE);
        self.actions.entry(chain.into()).or_default().push(action);
    }

    pub fn enter(&mut self, address: VirtualAddress, service: ProxyService, chain: &str) {
        self.entries.push((address, service, chain.into()));
    }

    /// Ends a table. The next one may use the same names for other chains, as IPv6's does after IPv4's.
    pub fn resolve(&mut self, services: &mut ProxyServices) -> Result<(), Failure> {
        let actions = std::mem::take(&mut self.actions);
        for (address, mut service, first) in self.entries.drain(..) {
            let mut seen = HashSet::from_iter([&*first]);
            let mut pending = vec![&*first];
            while let Some(chain) = pending.pop() {
                for action in actions.get(chain).into_iter().flatten() {
                    self.visits_left = self
                        .visits_left
                        .checked_sub(1)
                        .ok_or_else(too_many_backends)?;
                    match action {
                        Action::Jump(next) => {
                            if seen.insert(&**next) {
                                pending.push(next);
                            }
                        }
                        Action::Backend(backend) => {
                            service.backends.insert(*backend, Backend::default());
                        }
                        Action::Unreadable(line) => return Err(unreadable(*line)),
                    }
                }
            }
            services.add(address, service);
        }
        Ok(())
    }
}

fn too_many_backends() -> Failure {
    Failure::new(format!(
        "its addresses share so many rules that each would be read over {VISITS_PER_RULE} times"
    ))
}

fn unreadable(line: Option<u64>) -> Failure {
    let message = "a rule of kube-proxy does not show its backend; list the rules with the program in kube-proxy's image";
    Failure {
        message: message.into(),
        line,
    }
}
