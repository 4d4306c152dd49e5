mod approval_and_params;
mod new_release;
mod steering;
mod steps;
