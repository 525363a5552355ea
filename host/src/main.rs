fn main() -> std::process::ExitCode {
    lazaret::main()
}
