mod contract;
mod input;
mod kind;
mod mask;
mod object;
mod store;
