mod commands_page;
mod screenshots;
