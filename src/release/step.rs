// SHIM
pub(crate) use crate::view::steps::{StepProgress, StepView, StepWait};
