mod approval_and_params;
mod steering;
