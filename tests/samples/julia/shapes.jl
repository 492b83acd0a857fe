# Input for the tests that run Julia: irdb top --kind heap shapes.jl --call 'main(100)'
struct Circle
    radius::Float64
end
mutable struct Tally
    sum::Float64
end

area(shape::Circle) = 3 * shape.radius^2
label(shape::Circle) = string(shape.radius)
label(::Int) = ""
label(::Nothing) = ""
label(::Tally) = ""
@noinline add!(tally, x) = (tally.sum += x; nothing)
@noinline each(f, values) = foreach(f, values)
const MEASURES = Any[area]
println("What the file prints goes to standard error.")

function main(n; scale = 1.0)
    shapes = Any[]
    tally = Tally(0.0)
    for i in 1:n
        push!(shapes, Circle(i * scale))
    end
    for shape in shapes
        add!(tally, MEASURES[1](shape)::Float64)
    end
    count = 0
    each(_ -> count += 1, shapes)
    task = Task() do
        return zeros(3)
    end
    schedule(task)
    return tally.sum, label(shapes[1])
end
