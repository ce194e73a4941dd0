package snip;

import com.sun.source.util.JavacTask;
import com.sun.source.util.TaskEvent;
import com.sun.source.util.TaskListener;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.jar.Attributes;
import java.util.jar.JarEntry;
import java.util.jar.JarOutputStream;
import java.util.jar.Manifest;
import java.util.stream.Collectors;
import javax.lang.model.element.ExecutableElement;
import javax.lang.model.element.Modifier;
import javax.lang.model.element.TypeElement;
import javax.lang.model.util.ElementFilter;
import javax.tools.JavaFileObject;
import javax.tools.SimpleJavaFileObject;
import javax.tools.ToolProvider;

/** Compile FILE PROGRAM: compiles a snippet and the sent sources into a jar that starts its main. */
final class Compile implements TaskListener {
    /** A source whose name need not be its public class's. */
    private static final class Source extends SimpleJavaFileObject {
        final String text;

        Source(Path path) throws IOException {
            super(path.toUri(), Kind.SOURCE);
            String whole = new String(Files.readAllBytes(path), StandardCharsets.UTF_8);
            text = whole.startsWith("\uFEFF") ? whole.substring(1) : whole;
        }

        @Override
        public CharSequence getCharContent(boolean ignoreErrors) {
            return text;
        }

        @Override
        public boolean isNameCompatible(String name, Kind kind) {
            return name.endsWith("-info") ? getName().endsWith("/" + name + ".java") : true;
        }
    }

    private final List<Source> sources = new ArrayList<>();
    private JavacTask task;
    private String mainClass;
    private int mainRank = -1;

    public static void main(String[] args) throws IOException {
        System.exit(new Compile().run(Path.of(args[0]), Path.of(args[1])) ? 0 : 1);
    }

    private boolean run(Path file, Path program) throws IOException {
        Path sent = Path.of(System.getenv("SNIP_FILES"));
        Path classes = Files.createTempDirectory("classes");

        sources.add(new Source(file));
        for (Path path : ClassPath.filesIn(sent, ".java"))
            if (!Files.isSameFile(path, file) && !path.endsWith("module-info.java"))
                sources.add(new Source(path));
        List<Path> classPath = ClassPath.of(sent, sources.stream().map(s -> s.text).toList());

        // Inline concatenation spares each run the start of invokedynamic.
        List<String> options = new ArrayList<>(List.of(
                "-proc:none", "-XDstringConcat=inline", "-encoding", "UTF-8", "-d", classes.toString(),
                "-cp", classPath.stream().map(Path::toString).collect(Collectors.joining(File.pathSeparator))));
        String flags = System.getenv().getOrDefault("JAVACFLAGS", "").strip();
        if (!flags.isEmpty())
            options.addAll(List.of(flags.split("\\s+")));
        try {
            task = (JavacTask) ToolProvider.getSystemJavaCompiler()
                    .getTask(null, null, null, options, null, sources);
        } catch (IllegalArgumentException e) {
            System.err.println("JAVACFLAGS: " + e.getMessage());
            return false;
        }
        task.addTaskListener(this);
        if (!task.call())
            return false;
        if (mainClass == null) {
            System.err.println(file + ": error: no class has a method public static void main(String[])");
            return false;
        }
        pack(classes, classPath, program);
        return true;
    }

    @Override
    public void finished(TaskEvent event) {
        if (event.getKind() == TaskEvent.Kind.ANALYZE && event.getTypeElement() != null)
            consider(event.getTypeElement(), event.getSourceFile());
    }

    /** Prefers the usual signature, then the snippet's classes, a public one, and one named Main. */
    private void consider(TypeElement type, JavaFileObject source) {
        for (ExecutableElement method : ElementFilter.methodsIn(task.getElements().getAllMembers(type))) {
            if (!method.getSimpleName().contentEquals("main"))
                continue;
            boolean usual = method.getModifiers().containsAll(List.of(Modifier.PUBLIC, Modifier.STATIC))
                    && method.getParameters().size() == 1
                    && method.getParameters().get(0).asType().toString().startsWith("java.lang.String");
            int rank = (usual ? 8 : 0)
                    + (source.toUri().equals(sources.get(0).toUri()) ? 4 : 0)
                    + (type.getModifiers().contains(Modifier.PUBLIC) && !type.getNestingKind().isNested() ? 2 : 0)
                    + (type.getSimpleName().contentEquals("Main") ? 1 : 0);
            // From Java 25, main need not be static or take arguments.
            if (rank > mainRank && (usual || Runtime.version().feature() >= 25)) {
                mainRank = rank;
                mainClass = task.getElements().getBinaryName(type).toString();
            }
        }
        for (TypeElement inner : ElementFilter.typesIn(type.getEnclosedElements()))
            consider(inner, source);
    }

    private void pack(Path classes, List<Path> classPath, Path program) throws IOException {
        boolean isChecker = System.getenv("SNIP_CHECKER") != null;
        Manifest manifest = new Manifest();
        Attributes attributes = manifest.getMainAttributes();

        attributes.putValue("Manifest-Version", "1.0");
        attributes.putValue("Main-Class", isChecker ? "snip.Checker" : mainClass);
        attributes.putValue("Class-Path",
                classPath.stream().map(path -> path.toUri().toString()).collect(Collectors.joining(" ")));
        try (JarOutputStream jar = new JarOutputStream(Files.newOutputStream(program), manifest)) {
            for (Path path : ClassPath.filesIn(classes, "")) {
                jar.putNextEntry(new JarEntry(classes.relativize(path).toString()));
                Files.copy(path, jar);
            }
            if (isChecker) {
                jar.putNextEntry(new JarEntry("snip/main-class"));
                jar.write(mainClass.getBytes(StandardCharsets.UTF_8));
                jar.putNextEntry(new JarEntry("snip/Checker.class"));
                try (InputStream checker = Compile.class.getResourceAsStream("Checker.class")) {
                    checker.transferTo(jar);
                }
            }
        }
    }
}
