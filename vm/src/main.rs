fn main() -> std::process::ExitCode {
    perfsieve::cli::main()
}
