package org.apache.comet;

public class Native {}
