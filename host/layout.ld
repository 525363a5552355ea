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
    *(.text.*12clap_builder7builder* .text.*12clap_builder6parser* .text.*12clap_builder4util*)
    *(.text.*12clap_builder6derive* .text.*4Args7options* .text.*4Args8validate* .text.*9once_lock*)
    /* Small helpers. The compiler keeps one of each set of equal functions, under any of their names. */
    *(.text.*5alloc7raw_vec* .text.*5alloc4sync* .text.*insertion_sort* .text.*11insert_tail* .text.*9write_str*)
    *(.text.*7type_id* .text.*9SchemaUid* .text.*8Compiler5flags* .text.*9TargetIsa*flags* .text.*9TargetIsa6triple*)
    /* Starting the WebAssembly engine, and defining the imports. */
    *(.text.*17cranelift_codegen8settings* .text.*3isa*6lookup* .text.*11isa_builder* .text.*9isa_flags*)
    *(.text.*27wasmtime_internal_cranelift7builder* .text.*14LinkerInstance* .text.*13drop_in_place*13wasmtime_wasi*)
    /* Reading the node's own DeviceRecords. */
    *(.text.*17lazaret_lifecycle3api4spec* .text.*5store6Record* .text.*8hardware* .text.*9standings*)
  }

  .text.rare : {
    /* The compiler, which runs in a child process. */
    *(.text.*17cranelift_codegen* .text.*18cranelift_frontend* .text.*23cranelift_assembler* .text.*9regalloc2*)
    *(.text.*27wasmtime_internal_cranelift* .text.*8wasmtime7compile* .text.*5gimli*)
    *(.text.*10wasmparser* .text.*11wasmprinter* .text.*12wasm_encoder* .text.*13types_builder*)
    *(.text.*6object5write* .text.*9component3dfg* .text.*12OperatorCost*11deserialize* .text.*7perfmap*)
    *(.text.*16wasmtime_environ*4fact* .text.*16wasmtime_environ*9translate* .text.*16wasmtime_environ*7compile*)
    /* The leader. */
    *(.text.*7lazaret10controller* .text.*7lazaret5drain* .text.*17lazaret_lifecycle* .text.*13lazaret_offer*)
    *(.text.*14lazaret_policy6decide* .text.*14lazaret_policy6engine* .text.*8evaluate7matches*)
    *(.text.*5fleet*5Fleet* .text.*6ledger* .text.*9node_edit* .text.*11broadcaster*)
    /* The commands, and the libraries and types that only they use. */
    *(.text.*3cli4plan* .text.*3cli4test* .text.*3cli6oncall* .text.*3cli7explain* .text.*3cli7capture*)
    *(.text.*3cli9inventory* .text.*3cli6plugin* .text.*3cli8snapshot* .text.*3cli7devices* .text.*3cli6claims*)
    *(.text.*10wit_parser* .text.*13wit_component* .text.*13wasm_metadata* .text.*8schemars* .text.*10serializer*)
    *(.text.*13clap_complete* .text.*11comfy_table* .text.*9indicatif* .text.*14buffered_input*)
    *(.text.*23apiextensions_apiserver* .text.*9kube_core6schema* .text.*8manifest* .text.*13help_template*)
    *(.text.*7PodSpec* .text.*6Volume* .text.*10pod_status* .text.*16container_status* .text.*8affinity*)
    *(.text.*7devices4wire*10serde_json5value* .text.*10serde_json5value*7devices4wire* .text.*12serde_saphyr3ser*)
    /* Error reports, and parts of libraries that are seldom needed. */
    *(.text.*17annotate_snippets* .text.*14rustc_demangle* .text.*13jsonpath_rust* .text.*12aho_corasick*)
    *(.text.*5socks* .text.*5tls12* .text.*4idna* .text.*12Instrumented* .text.*5slice4sort*)
    *(.text.*11lazaret_cel7library* .text.*14to_string_tree* .text.*9get_token* .text.*3url6parser* .text.*7strtime*)
    *(.text.*11lazaret_oci7session* .text.*6Poller* .text.*16boxed_clone_sync* .text.*4auth*11deserialize*)
    *(.text.*bulk_steal_* .text.*5error*3fmt5Debug3fmt* .text.*4wasi*15cabi_entrypoint*)
    *(.text.*13wasmtime_wasi*10filesystem* .text.*13wasmtime_wasi*7sockets*)
  }
} INSERT AFTER .text;
