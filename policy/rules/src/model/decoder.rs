//! From a kind's JSON shape to its model, with what lasts from one object to the next.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::labels::Labels;
use super::template::PodTemplate;
use crate::value::json::{Pairs, Shape, Text, Time, read_over};
use crate::value::timestamp::Timestamp;
use crate::{Kind, Settings};

/// The JSON shape of a whole object.
pub(crate) trait Decode<'a>: Shape<'a> {
    type Model;

    /// Refuses an object that is well typed and still has no meaning. The error names the field at
    /// fault.
    fn validate(&self) -> Result<(), String> {
        Ok(())
    }

    /// Makes the model, or returns None if no rule needs this object.
    fn decode(&self, kind: Kind, decoder: &mut Decoder) -> Option<Self::Model>;
}

/// Replicas repeat nearly everything, so they share one copy of each text and pod template.
#[derive(Default)]
pub(crate) struct Decoder {
    texts: FxHashSet<Rc<str>>,
    templates: FxHashSet<Rc<PodTemplate>>,
    /// The `networkKey` setting.
    pub network_key: Option<Rc<str>>,
    /// The host's id for the object in hand.
    pub source: Option<u32>,
    /// The unit of the object in hand.
    pub unit: Option<u32>,
    /// The namespace of the admission request. It is used if the object names none.
    pub namespace: Option<Rc<str>>,
    /// The namespace of the object in hand, if it is a cluster's. Manifests say nothing about what
    /// a cluster lacks.
    pub cluster_namespace: Option<Rc<str>>,
    /// The newest time seen so far, which stands for now in a dump.
    pub newest: Option<Timestamp>,
}

impl Decoder {
    pub(crate) fn new(settings: &Settings) -> Self {
        Self {
            network_key: settings.network_key.clone(),
            ..Self::default()
        }
    }

    /// Decodes one object of the shape `J`. The error names the field at fault.
    pub(crate) fn read<'a, J: Decode<'a>>(
        &mut self,
        kind: Kind,
        json: &'a str,
    ) -> Result<Option<J::Model>, String> {
        self.read_over(&mut J::default(), kind, json)
    }

    /// Does the same, but reuses what `object` holds of the object before.
    pub(crate) fn read_over<'a, J: Decode<'a>>(
        &mut self,
        object: &mut J,
        kind: Kind,
        json: &'a str,
    ) -> Result<Option<J::Model>, String> {
        read_over(object, json)?;
        object.validate()?;
        Ok(object.decode(kind, self))
    }

    pub(crate) fn share(&mut self, text: &str) -> Rc<str> {
        self.texts.get(text).cloned().unwrap_or_else(|| {
            let text = Rc::<str>::from(text);
            self.texts.insert(text.clone());
            text
        })
    }

    pub(crate) fn labels(&mut self, json: &Pairs<'_>) -> Labels {
        Labels::new(
            json.iter()
                .map(|(key, value)| (self.share(key), self.share(value))),
        )
    }

    /// A port's protocol, which is TCP unless it says otherwise.
    pub(crate) fn protocol(&mut self, json: &Text<'_>) -> Rc<str> {
        self.share(json.present().unwrap_or("TCP"))
    }

    pub(crate) fn share_template(&mut self, template: PodTemplate) -> Rc<PodTemplate> {
        self.templates.get(&template).cloned().unwrap_or_else(|| {
            let template = Rc::new(template);
            self.templates.insert(template.clone());
            template
        })
    }

    /// Notes a time at which something happened.
    pub(crate) fn saw(&mut self, time: Time) -> Option<Timestamp> {
        self.newest = self.newest.max(time.0);
        time.0
    }
}
