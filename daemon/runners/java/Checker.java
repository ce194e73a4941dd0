package snip;

import java.io.InputStream;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;

/** Starts a checker. Java's exit code for an uncaught exception is 1, which would blame the program. */
final class Checker implements Thread.UncaughtExceptionHandler {
    public static void main(String[] args) throws Throwable {
        Thread.setDefaultUncaughtExceptionHandler(new Checker());
        try (InputStream name = Checker.class.getResourceAsStream("main-class")) {
            Method main = Class.forName(new String(name.readAllBytes(), StandardCharsets.UTF_8))
                    .getMethod("main", String[].class);
            main.setAccessible(true);
            main.invoke(null, (Object) args);
        } catch (InvocationTargetException e) {
            throw e.getCause();
        }
    }

    @Override
    public void uncaughtException(Thread thread, Throwable error) {
        error.printStackTrace();
        System.exit(error instanceof AssertionError ? 1 : 3);
    }
}
