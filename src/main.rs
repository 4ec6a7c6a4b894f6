fn main() -> std::process::ExitCode {
    kernelcast::run(std::env::args_os()).into()
}
