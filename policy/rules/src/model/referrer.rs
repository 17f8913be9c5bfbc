//! Objects that send traffic to a Service by its name: Ingresses, Gateway API routes, webhooks and
//! APIServices.

use std::rc::Rc;

use super::decoder::{Decode, Decoder};
use super::explanation::{ExplainedConditionJson, Explanation};
use super::meta::{Meta, Object, PlainMetaJson};
use super::template::PortRef;
use crate::Kind;
use crate::value::json::{IntOrString, List, Text, json_objects};

json_objects! {
    pub(crate) struct IngressJson {
        "metadata" => metadata: PlainMetaJson<'a>,
        "spec" => spec: IngressSpecJson<'a>,
    }

    pub(crate) struct IngressSpecJson {
        "defaultBackend" => default_backend: IngressBackendJson<'a>,
        "backend" => beta_default_backend: IngressBackendJson<'a>,
        "rules" => rules: List<IngressRuleJson<'a>>,
    }

    pub(crate) struct IngressRuleJson {
        "http" => http: IngressHttpJson<'a>,
    }

    pub(crate) struct IngressHttpJson {
        "paths" => paths: List<IngressPathJson<'a>>,
    }

    pub(crate) struct IngressPathJson {
        "backend" => backend: IngressBackendJson<'a>,
    }

    pub(crate) struct IngressBackendJson {
        "service" => service: IngressServiceJson<'a>,
        "serviceName" => beta_name: Text<'a>,
        "servicePort" => beta_port: IntOrString<'a>,
    }

    pub(crate) struct IngressServiceJson {
        "name" => name: Text<'a>,
        "port" => port: IngressPortJson<'a>,
    }

    pub(crate) struct IngressPortJson {
        "name" => name: IntOrString<'a>,
        "number" => number: IntOrString<'a>,
    }

    pub(crate) struct RouteJson {
        "metadata" => metadata: PlainMetaJson<'a>,
        "spec" => spec: RouteSpecJson<'a>,
        "status" => status: RouteStatusJson<'a>,
    }

    pub(crate) struct RouteStatusJson {
        "parents" => parents: List<RouteParentJson<'a>>,
    }

    pub(crate) struct RouteParentJson {
        "conditions" => conditions: List<ExplainedConditionJson<'a>>,
    }

    pub(crate) struct RouteSpecJson {
        "rules" => rules: List<RouteRuleJson<'a>>,
    }

    pub(crate) struct RouteRuleJson {
        "backendRefs" => backends: List<RouteBackendJson<'a>>,
    }

    pub(crate) struct RouteBackendJson {
        "group" => group: Text<'a>,
        "kind" => kind: Text<'a>,
        "weight" => weight: IntOrString<'a>,
        ..service: ServiceRefJson<'a>,
    }

    pub(crate) struct ServiceRefJson {
        "namespace" => namespace: Text<'a>,
        "name" => name: Text<'a>,
        "port" => port: IntOrString<'a>,
    }

    pub(crate) struct WebhooksJson {
        "metadata" => metadata: PlainMetaJson<'a>,
        "webhooks" => webhooks: List<WebhookJson<'a>>,
    }

    pub(crate) struct WebhookJson {
        "failurePolicy" => failure_policy: Text<'a>,
        "clientConfig" => client: HasServiceJson<'a>,
    }

    pub(crate) struct ApiServiceJson {
        "metadata" => metadata: PlainMetaJson<'a>,
        "spec" => spec: HasServiceJson<'a>,
    }

    pub(crate) struct HasServiceJson {
        "service" => service: ServiceRefJson<'a>,
    }
}

/// The port that the API server calls when a webhook or an APIService names none.
const HTTPS: PortRef = PortRef::Number(443);

/// The port name by which the AWS load balancer controller takes a backend for an action, and not
/// for a Service.
const AWS_ACTION: &str = "use-annotation";

pub(crate) struct ServiceRef {
    /// It is None if the Service is in the referrer's own namespace.
    pub namespace: Option<Rc<str>>,
    pub name: Rc<str>,
    pub port: Option<PortRef>,
    /// Where the referrer names the Service, as a JSON pointer.
    pub pointer: String,
    /// While the Service does not answer, the API server refuses the requests that need it.
    pub fails_closed: bool,
    /// Its weight is zero, so it gets no requests.
    pub is_unused: bool,
}

pub(crate) struct Referrer {
    pub meta: Meta,
    pub references: Vec<ServiceRef>,
    pub refusal: Option<Refusal>,
}

/// What the Gateways of a route say against it.
pub(crate) struct Refusal {
    /// No Gateway accepts the route. Otherwise only one Gateway or one backend is refused.
    pub is_total: bool,
    pub explanation: Explanation,
}

impl Object for Referrer {
    fn meta(&self) -> Option<&Meta> {
        Some(&self.meta)
    }
}

fn port_ref(json: &IntOrString<'_>) -> Option<PortRef> {
    match json {
        IntOrString::String(name) if !name.is_empty() && json.number().is_none() => {
            Some(PortRef::Name((**name).into()))
        }
        _ => json
            .number()
            .filter(|&number| number != 0)
            .map(PortRef::Number),
    }
}

impl ServiceRefJson<'_> {
    fn reference(&self, default_port: Option<PortRef>, pointer: String) -> Option<ServiceRef> {
        let namespace = self.namespace.present().map(Rc::from);
        let name = self.name.present()?.into();
        Some(ServiceRef {
            namespace,
            name,
            port: port_ref(&self.port).or(default_port),
            pointer,
            fails_closed: false,
            is_unused: false,
        })
    }
}

impl IngressBackendJson<'_> {
    fn reference(&self, pointer: String) -> Option<ServiceRef> {
        let name = self
            .service
            .name
            .present()
            .or(self.beta_name.present())?
            .into();
        let port = [
            &self.service.port.number,
            &self.service.port.name,
            &self.beta_port,
        ]
        .into_iter()
        .find_map(port_ref);
        let is_action = matches!(&port, Some(PortRef::Name(name)) if &**name == AWS_ACTION);
        (!is_action).then_some(ServiceRef {
            namespace: None,
            name,
            port,
            pointer,
            fails_closed: false,
            is_unused: false,
        })
    }
}

impl<'a> Decode<'a> for IngressJson<'a> {
    type Model = Referrer;

    fn decode(&self, kind: Kind, decoder: &mut Decoder) -> Option<Referrer> {
        let mut references = Vec::new();
        references.extend(
            self.spec
                .default_backend
                .reference("/spec/defaultBackend".into()),
        );
        references.extend(
            self.spec
                .beta_default_backend
                .reference("/spec/backend".into()),
        );
        for (rule, json) in self.spec.rules.iter().enumerate() {
            for (path, json) in json.http.paths.iter().enumerate() {
                references.extend(
                    json.backend
                        .reference(format!("/spec/rules/{rule}/http/paths/{path}/backend")),
                );
            }
        }
        Some(Referrer {
            refusal: None,
            meta: self.metadata.meta(kind, decoder),
            references,
        })
    }
}

impl RouteJson<'_> {
    fn refusal(&self, decoder: &mut Decoder) -> Option<Refusal> {
        let parents = &self.status.parents;
        let conditions = || parents.iter().flat_map(|parent| parent.conditions.iter());
        let failed = |name: &'static str| conditions().filter(move |it| it.rest.is(name, "False"));
        let first = failed("Accepted").chain(failed("ResolvedRefs")).next()?;
        Some(Refusal {
            is_total: failed("Accepted").count() >= parents.len(),
            explanation: first.explanation(decoder),
        })
    }
}

impl<'a> Decode<'a> for RouteJson<'a> {
    type Model = Referrer;

    fn decode(&self, kind: Kind, decoder: &mut Decoder) -> Option<Referrer> {
        let mut references = Vec::new();
        for (rule, json) in self.spec.rules.iter().enumerate() {
            for (index, backend) in json.backends.iter().enumerate() {
                if matches!(
                    (&*backend.group, &*backend.kind),
                    ("" | "core", "" | "Service")
                ) {
                    let pointer = format!("/spec/rules/{rule}/backendRefs/{index}");
                    let reference = backend.service.reference(None, pointer);
                    references.extend(reference.map(|reference| ServiceRef {
                        is_unused: backend.weight.number() == Some(0),
                        ..reference
                    }));
                }
            }
        }
        Some(Referrer {
            refusal: self.refusal(decoder),
            meta: self.metadata.meta(kind, decoder),
            references,
        })
    }
}

impl<'a> Decode<'a> for WebhooksJson<'a> {
    type Model = Referrer;

    fn decode(&self, kind: Kind, decoder: &mut Decoder) -> Option<Referrer> {
        let references = self
            .webhooks
            .iter()
            .enumerate()
            .filter_map(|(index, webhook)| {
                let pointer = format!("/webhooks/{index}/clientConfig/service");
                Some(ServiceRef {
                    fails_closed: &*webhook.failure_policy != "Ignore",
                    ..webhook.client.service.reference(Some(HTTPS), pointer)?
                })
            });
        Some(Referrer {
            refusal: None,
            meta: self.metadata.meta(kind, decoder),
            references: references.collect(),
        })
    }
}

impl<'a> Decode<'a> for ApiServiceJson<'a> {
    type Model = Referrer;

    fn decode(&self, kind: Kind, decoder: &mut Decoder) -> Option<Referrer> {
        let references = self
            .spec
            .service
            .reference(Some(HTTPS), "/spec/service".into())
            .map(|reference| ServiceRef {
                fails_closed: true,
                ..reference
            })
            .into_iter()
            .collect();
        Some(Referrer {
            refusal: None,
            meta: self.metadata.meta(kind, decoder),
            references,
        })
    }
}
