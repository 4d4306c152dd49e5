mod actions;
mod view;
