fn main() -> std::process::ExitCode {
    rollscope::run()
}
