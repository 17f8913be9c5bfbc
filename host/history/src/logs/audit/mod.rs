//! The API server's audit log, whose entries are the events of `audit.k8s.io`.

mod event;
mod kinds;
mod parser;
mod reader;
mod writes;

pub use self::parser::AuditParser;
pub use self::reader::AuditReader;
