"""SimPy's simplest queue: a producer, a store and a consumer. Prints the messages simulated in a second."""

import random
import time
from collections.abc import Generator

import simpy

MESSAGES = 200_000


def produce(world: simpy.Environment, queue: simpy.Store) -> Generator[simpy.Event, object, None]:
    arrivals = random.Random(1)
    for number in range(MESSAGES):
        yield world.timeout(arrivals.expovariate(2000))
        yield queue.put(number)


def consume(world: simpy.Environment, queue: simpy.Store) -> Generator[simpy.Event, object, None]:
    for _ in range(MESSAGES):
        yield queue.get()
        yield world.timeout(200e-6)


def main() -> None:
    world = simpy.Environment()
    queue = simpy.Store(world)
    world.process(produce(world, queue))
    consumer = world.process(consume(world, queue))
    began = time.perf_counter()
    world.run(until=consumer)
    print(MESSAGES / (time.perf_counter() - began))


if __name__ == "__main__":
    main()
