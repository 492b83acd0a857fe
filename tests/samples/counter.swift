public var handlers: [() -> Int] = []

public func register(step: Int) {
    var count = 0
    handlers.append {
        count += step
        return count
    }
}
