//! Plain values: addresses, times, kinds and JSON.

pub(crate) mod address;
pub(crate) mod json;
pub(crate) mod kind;
pub(crate) mod order;
pub(crate) mod timestamp;
pub(crate) mod unit;
