package snip;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import java.util.zip.ZipFile;

/** Finds a snippet's libraries. */
final class ClassPath {
    private static final List<String> INSTALLED = List.of("/usr/local/share/java", "/usr/share/java");
    /** The group is a package and its class, or a package and a star. */
    private static final Pattern IMPORT =
            Pattern.compile("\\bimport\\s+(?:static\\s+)?(?!java\\.)((?:[a-z_]\\w*\\.)+(?:[A-Z]\\w*|\\*))");

    static List<Path> of(Path sent, List<String> sources) throws IOException {
        List<Path> paths = new ArrayList<>(List.of(sent, Path.of("").toAbsolutePath()));

        paths.addAll(filesIn(sent, ".jar"));
        for (String entry : System.getenv().getOrDefault("CLASSPATH", "").split(":")) {
            Path path = Path.of(entry).toAbsolutePath();
            paths.addAll(path.endsWith("*") ? filesIn(path.getParent(), ".jar") : List.of(path));
        }
        paths.addAll(installedFor(sources));
        return paths.stream().distinct().toList();
    }

    static List<Path> filesIn(Path folder, String ending) throws IOException {
        if (!Files.isDirectory(folder))
            return List.of();
        try (Stream<Path> paths = Files.walk(folder)) {
            return paths.filter(path -> path.toString().endsWith(ending) && Files.isRegularFile(path))
                    .sorted().toList();
        }
    }

    /** Only the jars that hold an import: all of them together would be slow, and would clash. */
    private static List<Path> installedFor(List<String> sources) throws IOException {
        Set<String> wanted = new HashSet<>();
        List<Path> jars = new ArrayList<>();

        for (String source : sources)
            for (Matcher found = IMPORT.matcher(source); found.find();)
                wanted.add(found.group(1).replace('.', '/').replace("*", ""));
        for (String folder : wanted.isEmpty() ? List.<String>of() : INSTALLED)
            for (Path jar : filesIn(Path.of(folder), ".jar"))
                if (!wanted.isEmpty() && takeProvided(jar, wanted))
                    jars.add(jar);
        return jars;
    }

    private static boolean takeProvided(Path jar, Set<String> wanted) {
        try (ZipFile zip = new ZipFile(jar.toFile())) {
            return wanted.removeIf(name -> name.endsWith("/")
                    ? zip.stream().anyMatch(entry -> isClassIn(entry.getName(), name))
                    : zip.getEntry(name + ".class") != null);
        } catch (IOException unreadable) {
            // The compiler names any import that is then missing.
            return false;
        }
    }

    private static boolean isClassIn(String entry, String folder) {
        return entry.startsWith(folder) && entry.endsWith(".class") && entry.indexOf('/', folder.length()) < 0;
    }
}
