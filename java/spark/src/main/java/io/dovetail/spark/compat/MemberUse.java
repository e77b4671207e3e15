package io.dovetail.spark.compat;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.ArrayList;
import java.util.List;
import org.apache.xbean.asm9.ClassReader;
import org.apache.xbean.asm9.ClassVisitor;
import org.apache.xbean.asm9.Handle;
import org.apache.xbean.asm9.MethodVisitor;
import org.apache.xbean.asm9.Opcodes;

/**
 * A field, method or constructor that a class file uses. It is read with Spark's own copy of ASM.
 */
public final class MemberUse {
  /** As in a class file, with slashes. */
  public final String owner;

  public final String name;
  private final String descriptor;
  private final boolean isStatic;

  /** Whether it may be a use of the caller's superclass, which can be protected. */
  private final boolean isSpecial;

  private MemberUse(
      String owner, String name, String descriptor, boolean isStatic, boolean isSpecial) {
    this.owner = owner;
    this.name = name;
    this.descriptor = descriptor;
    this.isStatic = isStatic;
    this.isSpecial = isSpecial;
  }

  public static List<MemberUse> allIn(String type, ClassLoader loader) {
    Uses uses = new Uses();
    try (InputStream file = loader.getResourceAsStream(type + ".class")) {
      new ClassReader(file)
          .accept(
              new ClassVisitor(Opcodes.ASM9) {
                @Override
                public MethodVisitor visitMethod(
                    int access,
                    String name,
                    String descriptor,
                    String signature,
                    String[] exceptions) {
                  return uses;
                }
              },
              ClassReader.SKIP_DEBUG | ClassReader.SKIP_FRAMES);
    } catch (IOException e) {
      throw new UncheckedIOException("Dovetail cannot read its own class " + type, e);
    }
    return uses.found;
  }

  /** Resolves the member as the JVM would, and runs none of its class's code. */
  boolean links(ClassLoader loader) {
    MethodHandles.Lookup lookup = MethodHandles.lookup();
    try {
      Class<?> type = Class.forName(owner.replace('/', '.'), false, loader);
      boolean isField = !descriptor.startsWith("(");
      MethodType signature =
          MethodType.fromMethodDescriptorString(isField ? "()" + descriptor : descriptor, loader);
      if (isField && isStatic) {
        lookup.findStaticGetter(type, name, signature.returnType());
      } else if (isField) {
        lookup.findGetter(type, name, signature.returnType());
      } else if (isStatic) {
        lookup.findStatic(type, name, signature);
      } else if (name.equals("<init>")) {
        lookup.findConstructor(type, signature);
      } else {
        lookup.findVirtual(type, name, signature);
      }
      return true;
    } catch (IllegalAccessException e) {
      return isSpecial;
    } catch (ReflectiveOperationException | TypeNotPresentException | LinkageError e) {
      return false;
    }
  }

  @Override
  public String toString() {
    return owner.replace('/', '.') + "." + name + " " + descriptor;
  }

  private static final class Uses extends MethodVisitor {
    final List<MemberUse> found = new ArrayList<>();

    Uses() {
      super(Opcodes.ASM9);
    }

    @Override
    public void visitFieldInsn(int opcode, String owner, String name, String descriptor) {
      boolean isStatic = opcode == Opcodes.GETSTATIC || opcode == Opcodes.PUTSTATIC;
      found.add(new MemberUse(owner, name, descriptor, isStatic, false));
    }

    @Override
    public void visitMethodInsn(
        int opcode, String owner, String name, String descriptor, boolean isInterface) {
      found.add(
          new MemberUse(
              owner,
              name,
              descriptor,
              opcode == Opcodes.INVOKESTATIC,
              opcode == Opcodes.INVOKESPECIAL));
    }

    /** A method reference is an argument of the call that makes its lambda. */
    @Override
    public void visitInvokeDynamicInsn(
        String name, String descriptor, Handle factory, Object... arguments) {
      for (Object argument : arguments) {
        if (argument instanceof Handle) {
          Handle target = (Handle) argument;
          found.add(
              new MemberUse(
                  target.getOwner(),
                  target.getName(),
                  target.getDesc(),
                  target.getTag() == Opcodes.H_INVOKESTATIC,
                  false));
        }
      }
    }
  }
}
