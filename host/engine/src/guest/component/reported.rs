//! The findings that a scan hands over ahead of its outcome. Most of their text repeats, and is kept once.

use arcstr::ArcStr;
use hashbrown::HashSet;

use crate::contract::{Finding, Hop, ObjectRef, RelatedObject, Step};

/// Similar findings come together, so it is enough to remember the latest texts.
const REMEMBERED_TEXTS: usize = 4096;

/// The least that a text costs, with its counters.
const TEXT_OVERHEAD: usize = 16;

#[derive(Default)]
pub struct Reported {
    pub findings: Vec<Finding>,
    /// About how much memory they take.
    pub bytes: usize,
    texts: HashSet<ArcStr>,
}

impl Reported {
    pub fn add(&mut self, mut finding: Finding) {
        if self.texts.len() > REMEMBERED_TEXTS {
            self.texts.clear();
        }
        let Finding {
            rule,
            message,
            remedy,
            pointer,
            address,
            related,
            nodes,
            group,
            impact,
            path,
            ..
        } = &mut finding;
        let optional = [pointer, address, group].into_iter().flatten();
        [rule, message]
            .into_iter()
            .chain(optional)
            .chain(nodes)
            .for_each(|text| self.share(text));
        impact
            .iter_mut()
            .for_each(|impact| self.share(&mut impact.summary));
        for Step { text, command } in remedy {
            [text]
                .into_iter()
                .chain(command)
                .for_each(|text| self.share(text));
        }
        for Hop { title, name, fault } in path {
            [title, name]
                .into_iter()
                .chain(fault)
                .for_each(|text| self.share(text));
        }
        for RelatedObject {
            role,
            label,
            detail,
            ..
        } in related
        {
            [role, label, detail]
                .into_iter()
                .for_each(|text| self.share(text));
        }
        // Each list reuses the allocation of a list of larger records, so it has unused capacity.
        finding.remedy.shrink_to_fit();
        finding.path.shrink_to_fit();
        finding.related.shrink_to_fit();
        finding.nodes.shrink_to_fit();
        self.bytes += own_bytes(&finding);
        self.findings.push(finding);
    }

    fn share(&mut self, text: &mut ArcStr) {
        match self.texts.get(text) {
            Some(known) => *text = known.clone(),
            None => {
                self.bytes += TEXT_OVERHEAD + text.len();
                self.texts.insert(text.clone());
            }
        }
    }
}

/// All but the texts that may be shared.
fn own_bytes(finding: &Finding) -> usize {
    let Finding {
        key,
        remedy,
        object,
        related,
        nodes,
        cause,
        path,
        fix,
        suppressed,
        ..
    } = finding;
    let name = |ObjectRef {
                    kind,
                    namespace,
                    name,
                }: &ObjectRef| {
        kind.group.len() + kind.kind.len() + namespace.as_ref().map_or(0, String::len) + name.len()
    };
    let lists = size_of_val(&remedy[..])
        + size_of_val(&related[..])
        + size_of_val(&nodes[..])
        + size_of_val(&path[..]);
    let names = related
        .iter()
        .map(|related| &related.object)
        .chain([object])
        .map(name)
        .sum::<usize>();
    let texts = [key]
        .into_iter()
        .chain(cause)
        .chain(suppressed)
        .map(String::len)
        .sum::<usize>();
    let fix = fix.as_deref().map_or(0, |fix| {
        size_of_val(fix) + name(&fix.object) + fix.patch.len()
    });
    size_of::<Finding>() + lists + names + texts + fix
}
