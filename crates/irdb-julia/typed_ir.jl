# Prints the typed IR of a call, and of what it calls, in the form that irdb reads.
#
#     julia typed_ir.jl FILE.jl 'CALL' > out.jlir
#
# The file is included and the call's arguments are evaluated. The call itself is not made.
module TypedIR

# Compiling this code afresh for each type that it prints would take longer than all the rest.
Base.Experimental.@compiler_options compile = min optimize = 0 infer = no
@nospecialize

instance(target) = target isa Core.CodeInstance ? Base.Compiler.get_ci_mi(target) : target

"The optimized code, or `nothing` if Julia has none for this instance."
function optimized(method_instance)
    method_instance isa Core.MethodInstance && method_instance.def isa Method || return nothing
    match = (method_instance.def, method_instance.specTypes, method_instance.sparam_vals)
    code = Base.Compiler.typeinf_code(Base.Compiler.NativeInterpreter(), match..., true)
    return code isa Core.CodeInfo ? code : nothing
end

"The names of the arguments as the code spells them. One that is no plain name is given its number."
function name_arguments!(code, method)
    names = code.slotnames
    for i in 1:method.nargs
        is_plain = Base.isidentifier(names[i]) && count(==(names[i]), names) == 1
        is_plain || (names[i] = Symbol("_", i))
    end
    return join(names[1:method.nargs], ", ") * (method.isva ? "..." : "")
end

"Adds a type, and those of the values that it holds in place."
function note!(types, type)
    if type isa Union
        foreach(member -> note!(types, member), Base.uniontypes(type))
    elseif type isa DataType && !Base.isType(type) && !(type in types)
        push!(types, type)
        isconcretetype(type) && !ismutabletype(type) || return
        for i in 1:fieldcount(type)
            note!(types, fieldtype(type, i))
        end
    end
end

function declaration(type)
    type <: Tuple && return nothing
    isabstracttype(type) && return "abstract type $type end"
    isconcretetype(type) || return nothing
    isprimitivetype(type) && return "primitive type $type $(8 * sizeof(type)) end"
    fields = ""
    for i in 1:fieldcount(type)
        fields *= "$(fieldname(type, i))::$(fieldtype(type, i)); "
    end
    return "$(ismutabletype(type) ? "mutable " : "")struct $type; $(fields)end"
end

function operand_type(operand, code)
    operand isa Core.SSAValue && return Base.Compiler.widenconst(code.ssavaluetypes[operand.id])
    operand isa Core.Argument && return Base.Compiler.widenconst(code.slottypes[operand.n])
    operand isa QuoteNode && return Core.Typeof(operand.value)
    operand isa GlobalRef && return isconst(operand) ? Core.Typeof(getglobal(operand.mod, operand.name)) : Any
    return operand isa Expr ? Any : Core.Typeof(operand)
end

"""
The program's own methods that a call with these operands may dispatch to. One that takes an abstract
type is left out: Julia compiles it for the types that it meets, and that code may allocate less.
"""
function dispatched(operands, code)
    types = Any[operand_type(operand, code) for operand in operands]
    isdispatchtuple(Tuple{types[1]}) && !(Union{} in types) || return []
    matches = Base._methods_by_ftype(Tuple{types...}, 32, Base.get_world_counter())
    found = []
    for match in something(matches, [])
        is_own = isabspath(String(match.method.file)) && !occursin(r"share[/\\]julia", String(match.method.file))
        is_own && isdispatchtuple(match.spec_types) && push!(found, Base.Compiler.specialize_method(match))
    end
    return found
end

function callees(statement, code)
    Meta.isexpr(statement, :invoke) && return Any[instance(statement.args[1])]
    Meta.isexpr(statement, :call) && return dispatched(statement.args, code)
    starts_task = Meta.isexpr(statement, :foreigncall) && statement.args[1] === QuoteNode(:jl_new_task)
    return starts_task ? dispatched(statement.args[6:6], code) : []
end

function print_program(io, root)
    queue, seen, types, functions = Any[root], Base.IdSet{Any}([root]), Base.IdSet{Any}(), IOBuffer()
    while !isempty(queue)
        current = popfirst!(queue)
        code = optimized(current)
        code === nothing && continue
        println(functions, current, "\n# arguments: ", name_arguments!(code, current.def))
        show(functions, code; debuginfo = :source)
        println(functions, " => ", code.rettype, "\n")
        foreach(type -> note!(types, type), Base.unwrap_unionall(current.specTypes).parameters)
        foreach(type -> note!(types, Base.Compiler.widenconst(type)), code.ssavaluetypes)
        # What a function does on its way to an error is no cost of the program.
        code.rettype === Union{} && current !== root && continue
        for statement in code.code, callee in callees(statement, code)
            callee in seen || push!(queue, callee)
            push!(seen, callee)
        end
    end
    foreach(line -> println(io, line), sort!(filter(!isnothing, map(declaration, collect(types)))))
    write(io, "\n", take!(functions))
end

function fail(message)
    println(stderr, "typed_ir.jl: ", message)
    exit(2)
end

"The instance that a call would run."
function called_instance(text)
    call = Meta.parse(text; raise = false)
    Meta.isexpr(call, :call) || fail("expected a call, such as 'f(1, 2.0)', and not: $text")
    capture = (arguments...; keywords...) -> isempty(keywords) ? arguments : (Core.kwcall, values(keywords), arguments...)
    is_keywords(part) = Meta.isexpr(part, :parameters)
    parts = Core.eval(Main, Expr(:call, capture, filter(is_keywords, call.args)..., filter(!is_keywords, call.args)...))
    signature = Tuple{map(Core.Typeof, parts)...}
    match = Base._which(signature; raise = false)
    match === nothing && fail("no method matches $text")
    return Base.Compiler.specialize_method(match)
end

end

length(ARGS) == 2 || TypedIR.fail("expected a Julia file and a call, such as: app.jl 'f(1, 2.0)'")
isfile(ARGS[1]) || TypedIR.fail("$(ARGS[1]): no such file")
let out = stdout, (file, call) = splice!(ARGS, 1:2)
    # What the file prints must not end up in the IR.
    root = redirect_stdout(stderr) do
        Base.include(Main, abspath(file))
        invokelatest(TypedIR.called_instance, call)
    end
    invokelatest(TypedIR.print_program, out, root)
end
