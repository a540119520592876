"""Generate a large Java program, with the generics, lambdas and streams that keep a compiler busy."""

from pathlib import Path
from string import Template

CLASSES_PER_PACKAGE = 25
METHOD_GROUPS = 4

CLASS = Template("""\
package $package;

import java.util.*;
import java.util.function.*;
import java.util.stream.*;

public class $name<T extends Comparable<? super T>> implements Iterable<T> {
    public enum State { NEW, OPEN, CLOSED }

    private final Map<String, List<T>> items = new TreeMap<>();
    private $previous<T> previous;

    @Override
    public Iterator<T> iterator() {
        return items.values().stream().flatMap(List::stream).iterator();
    }
$methods}
""")

METHODS = Template("""
    public <K> Map<K, Optional<T>> best$n(Function<? super T, ? extends K> key, int limit) {
        return items.entrySet().stream()
            .filter(entry -> entry.getKey().length() > $n)
            .flatMap(entry -> entry.getValue().stream().limit(limit))
            .collect(Collectors.groupingBy(key, Collectors.maxBy(Comparator.<T>naturalOrder())));
    }

    public String describe$n(State state, int depth) {
        StringBuilder text = new StringBuilder(previous == null ? "" : previous.describe$n(null, depth - 1));
        for (T item : this) {
            switch (state) {
            case NEW: text.append("new " + item + " at " + depth); break;
            case OPEN: text.append(item.hashCode() * $n + depth); break;
            default: throw new IllegalStateException(state + " in " + items.keySet());
            }
        }
        return text.toString();
    }

    public Supplier<List<T>> sorted$n(String key) {
        return new Supplier<List<T>>() {
            @Override
            public List<T> get() {
                List<T> copy = new ArrayList<>(items.computeIfAbsent(key, unused -> new LinkedList<>()));
                copy.sort((first, second) -> second.compareTo(first));
                return Collections.unmodifiableList(copy);
            }
        };
    }
""")


def package_of(index: int) -> str:
    return f"part{index // CLASSES_PER_PACKAGE}"


def write_sources(folder: Path, classes: int) -> list[Path]:
    methods = "".join(METHODS.substitute(n=n) for n in range(METHOD_GROUPS))
    paths = []
    for index in range(classes):
        previous = max(index - 1, 0)
        path = folder / package_of(index) / f"Store{index}.java"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(CLASS.substitute(package=package_of(index), name=path.stem, methods=methods,
                                         previous=f"{package_of(previous)}.Store{previous}"))
        paths.append(path)
    return paths
