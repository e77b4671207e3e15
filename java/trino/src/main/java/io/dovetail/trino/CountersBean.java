package io.dovetail.trino;

import static java.util.stream.Collectors.joining;

import io.dovetail.Client;
import java.lang.management.ManagementFactory;
import java.util.Arrays;
import java.util.Map;
import java.util.TreeMap;
import java.util.logging.Level;
import java.util.logging.Logger;
import javax.management.Attribute;
import javax.management.AttributeList;
import javax.management.AttributeNotFoundException;
import javax.management.DynamicMBean;
import javax.management.InstanceAlreadyExistsException;
import javax.management.JMException;
import javax.management.MBeanAttributeInfo;
import javax.management.MBeanInfo;
import javax.management.ObjectName;
import javax.management.ReflectionException;

/** A client's counters in JMX, named as Trino names its own: {@code RequestsGet}. */
final class CountersBean implements DynamicMBean {
  private static final Logger LOG = Logger.getLogger(CountersBean.class.getName());
  private static final String NAME = "io.dovetail:name=Counters";

  private final Client client;
  private final Map<String, String> counterOfAttribute = new TreeMap<>();

  /** Null unless it is registered. */
  private ObjectName name;

  CountersBean(Client client) {
    this.client = client;
    client.counters().keySet().forEach(counter -> counterOfAttribute.put(camel(counter), counter));
  }

  private static String camel(String counter) {
    return Arrays.stream(counter.split("[.-]"))
        .map(word -> Character.toUpperCase(word.charAt(0)) + word.substring(1))
        .collect(joining());
  }

  /** A test cluster has several nodes in one JVM, so all but the first get a number. */
  synchronized void register() {
    for (int instance = 1; name == null; instance++) {
      try {
        ObjectName free = new ObjectName(instance == 1 ? NAME : NAME + ",instance=" + instance);
        name = ManagementFactory.getPlatformMBeanServer().registerMBean(this, free).getObjectName();
      } catch (InstanceAlreadyExistsException taken) {
        // The next number may be free.
      } catch (JMException e) {
        LOG.log(Level.WARNING, "Dovetail's counters are not in JMX", e);
        return;
      }
    }
  }

  synchronized void unregister() {
    try {
      if (name != null) {
        ManagementFactory.getPlatformMBeanServer().unregisterMBean(name);
      }
    } catch (JMException e) {
      LOG.log(Level.FINE, "Dovetail's counters had already left JMX", e);
    }
    name = null;
  }

  @Override
  public MBeanInfo getMBeanInfo() {
    MBeanAttributeInfo[] attributes =
        counterOfAttribute.entrySet().stream()
            .map(
                one ->
                    new MBeanAttributeInfo(
                        one.getKey(), "long", one.getValue(), true, false, false))
            .toArray(MBeanAttributeInfo[]::new);
    return new MBeanInfo(getClass().getName(), "Dovetail's counters", attributes, null, null, null);
  }

  @Override
  public Object getAttribute(String attribute) throws AttributeNotFoundException {
    if (!counterOfAttribute.containsKey(attribute)) {
      throw new AttributeNotFoundException("Dovetail has no counter " + attribute);
    }
    return client.counters().get(counterOfAttribute.get(attribute));
  }

  @Override
  public AttributeList getAttributes(String[] attributes) {
    Map<String, Long> counters = client.counters();
    return new AttributeList(
        Arrays.stream(attributes)
            .filter(counterOfAttribute::containsKey)
            .map(one -> new Attribute(one, counters.get(counterOfAttribute.get(one))))
            .toList());
  }

  @Override
  public void setAttribute(Attribute attribute) throws AttributeNotFoundException {
    throw new AttributeNotFoundException("Dovetail's counters cannot be set");
  }

  @Override
  public AttributeList setAttributes(AttributeList attributes) {
    return new AttributeList();
  }

  @Override
  public Object invoke(String operation, Object[] arguments, String[] types)
      throws ReflectionException {
    throw new ReflectionException(new NoSuchMethodException(operation));
  }
}
