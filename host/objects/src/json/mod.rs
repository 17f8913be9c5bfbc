//! Applies a mask to JSON text in one pass, without building a tree.

mod keys;
pub mod masker;
pub mod members;
pub mod packed;
pub mod pattern;
pub mod project;
pub mod token;

pub fn write_string(json: &mut Vec<u8>, text: &str) {
    // Writing a string to memory cannot fail.
    let _ = serde_json::to_writer(json, text);
}
