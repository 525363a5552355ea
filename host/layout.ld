/*
 * Moves the code that a node's agent does not run away from the code that it does. The kernel maps a binary in blocks
 * of 64 KiB or more, so one function that runs makes all its neighbours resident.
 *
 * Each pattern matches part of a function's mangled name, in which every word follows its length. A name includes the
 * function's type arguments, and the first match counts. A wrong or outdated pattern costs only memory, which
 * `make bench-agent BENCHMARK=node` shows.
 */
SECTIONS {
  /* What every agent runs, although its name matches a pattern below. */
  .text.shared : {
    /* Parsing the flags of all commands. */
    *(.text.*12clap_builder* .text.*4args4Args* .text.*9once_lock*)
    /* Small helpers. The compiler keeps one of each set of equal functions, under any of their names. */
    *(.text.*5alloc7raw_vec* .text.*5alloc4sync* .text.*insertion_sort* .text.*11insert_tail* .text.*9write_str*)
    /* Starting the WebAssembly engine, and defining the imports. */
    *(.text.*17cranelift_codegen8settings* .text.*3isa*6lookup* .text.*11isa_builder* .text.*9isa_flags*)
    *(.text.*27wasmtime_internal_cranelift7builder* .text.*14LinkerInstance* .text.*13drop_in_place*13wasmtime_wasi*)
    /* Reading the node's own DeviceRecords. */
    *(.text.*17lazaret_lifecycle3api4spec* .text.*8hardware* .text.*9standings*)
  }

  .text.rare : {
    /* The compiler, which runs in a child process. */
    *(.text.*17cranelift_codegen* .text.*18cranelift_frontend* .text.*23cranelift_assembler* .text.*9regalloc2*)
    *(.text.*27wasmtime_internal_cranelift* .text.*8wasmtime7compile* .text.*5gimli*)
    *(.text.*10wasmparser* .text.*11wasmprinter* .text.*12wasm_encoder* .text.*13types_builder*)
    *(.text.*16wasmtime_environ*4fact* .text.*16wasmtime_environ*9translate* .text.*16wasmtime_environ*7compile*)
    /* The leader. */
    *(.text.*7lazaret10controller* .text.*7lazaret5drain* .text.*17lazaret_lifecycle* .text.*13lazaret_offer*)
    *(.text.*14lazaret_policy6decide* .text.*14lazaret_policy6engine*)
    /* The commands, and the libraries and types that only they use. */
    *(.text.*3cli4plan* .text.*3cli4test* .text.*3cli6oncall* .text.*3cli7explain* .text.*3cli7capture*)
    *(.text.*3cli9inventory* .text.*3cli6plugin* .text.*3cli8snapshot* .text.*3cli7devices* .text.*3cli6claims*)
    *(.text.*10wit_parser* .text.*13wit_component* .text.*13wasm_metadata* .text.*8schemars* .text.*10serializer*)
    *(.text.*13clap_complete* .text.*11comfy_table* .text.*9indicatif* .text.*14buffered_input*)
    *(.text.*23apiextensions_apiserver* .text.*7PodSpec* .text.*6Volume*)
    /* Error reports, and parts of libraries that are seldom needed. */
    *(.text.*17annotate_snippets* .text.*14rustc_demangle* .text.*13jsonpath_rust* .text.*12aho_corasick*)
    *(.text.*5socks* .text.*5tls12* .text.*4idna* .text.*12Instrumented* .text.*5slice4sort*)
    *(.text.*13wasmtime_wasi*10filesystem* .text.*13wasmtime_wasi*7sockets*)
  }
} INSERT AFTER .text;
